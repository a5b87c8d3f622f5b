#pragma once

#include <cstdint>
#include <unordered_map>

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
  bool pays_for_results(const Edge& input) const;

  /// A constant's bytes pay for a result once. The model's own do so even while they are in use, so that a tied
  /// embedding of any size can be transposed; a folded one only if it is then dropped.
  enum class Credit : uint8_t { IfDropped, Spent };
  std::unordered_map<const Constant*, Credit> credits_;
  int64_t allowance_ = kMaxFoldedBytes;
  /// What the model's own narrow constants would gain as float32. Only a Cast may spend it, so weights of any size are
  /// converted once, and no chain of nodes can multiply it.
  int64_t widening_allowance_ = 0;
};

}  // namespace turnout
