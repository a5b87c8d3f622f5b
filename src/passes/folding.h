#pragma once

#include <cstdint>

#include "base/limits.h"
#include "graph/graph.h"

namespace turnout {

class ConstantFolder {
 public:
  /// Replaces the node by constants, if inference knows its result or all its inputs are constants. A node that would
  /// fail is left to fail when it runs. Returns whether it is gone.
  bool fold(Graph& graph, Node& node);

 private:
  bool evaluate(Graph& graph, Node& node);

  int64_t allowance_ = kMostFoldedBytes;
};

}  // namespace turnout
