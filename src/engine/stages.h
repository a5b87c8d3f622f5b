#pragma once

#include <unordered_set>
#include <vector>

#include "graph/graph.h"

namespace turnout {

/// Consecutive nodes whose shapes can all be bound before the first one runs; or one dynamic node.
struct Stage {
  std::vector<Node*> nodes;
  bool is_dynamic = false;
  /// The shape arithmetic, which runs once, while binding.
  std::unordered_set<const Node*> runs_at_bind;
  /// The values whose elements binding needs.
  std::unordered_set<const Edge*> needed_at_bind;
};

/// Cuts the graph wherever a shape depends on data that has yet to be computed. Most graphs are one stage.
/// On a device, only the nodes that are marked as shape arithmetic run while binding.
std::vector<Stage> split_into_stages(const Graph& graph, bool on_device);

}  // namespace turnout
