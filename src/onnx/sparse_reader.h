#pragma once

#include <string_view>
#include <unordered_map>

#include "onnx/tensor_reader.h"

namespace turnout {

/// Turns encoded SparseTensorProtos into dense constants.
class SparseReader {
 public:
  explicit SparseReader(TensorReader& tensors) : tensors_(tensors) {}

  /// The same message gives the same constant, however often its function is inlined.
  ConstantPtr read(std::string_view message);

 private:
  Tensor decode(std::string_view message);

  TensorReader& tensors_;
  std::unordered_map<const char*, ConstantPtr> constants_;
  int64_t dense_bytes_ = 0;
};

}  // namespace turnout
