#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "onnx/reader.h"

namespace turnout {

/// Where a tensor's bytes lie outside the model: a file beside it, and the position in that.
struct ExternalPlace {
  std::string location;
  int64_t offset = 0;
};

struct WriteOptions {
  /// The newest opset that the consumer reads. The nodes are converted at the newest up to this that suits them all.
  int64_t newest_opset = 25;
  /// Whether nodes that all have one older opset stay as they are.
  bool keeps_older_opset = true;
  /// If set, it takes the bytes of each large initializer. Without it a model cannot pass 2 GB.
  std::function<ExternalPlace(std::string_view bytes)> store_externally = {};
};

/// Standard ONNX for a model whose graph has its facts, with the declared names, symbols and metadata. Throws
/// NotImplemented, naming the node, for one that no permitted opset can express.
std::string write_model(Model model, const WriteOptions& options = {});

/// The same for a bare graph. Its inputs and outputs are declared by their facts, and named by position.
std::string write_graph(Graph graph, const WriteOptions& options = {});
std::string written_input_name(size_t position);

}  // namespace turnout
