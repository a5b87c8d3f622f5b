#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/origin.h"
#include "onnx/tensor_reader.h"
#include "turnout/model_info.h"

namespace turnout {

/// A model as its file describes it, with local functions inlined and Constant nodes turned into constants.
struct Model {
  /// Its inputs are `inputs`, then `overridable_initializers`, and have no facts yet; nor has any node's output.
  Graph graph;
  /// What each node's `origin` counts in. Constant nodes are among them.
  std::vector<Origin> origins;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> overridable_initializers;
  /// One for each overridable initializer.
  std::vector<ConstantPtr> defaults;
  std::vector<ValueInfo> outputs;
  ModelMetadata metadata;
  /// Its own file, which a model in memory lacks, and those of its external data.
  std::filesystem::path file = {};
  std::vector<std::filesystem::path> data_files = {};
};

/// Large constants stay in the mapped file, or in its external data files.
Model read_model(const std::filesystem::path& path, const OutsideData& outside = {});

/// Large constants point into `bytes`.
Model read_model(std::span<const std::byte> bytes, const OutsideData& outside = {});

}  // namespace turnout
