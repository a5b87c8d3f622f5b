#pragma once

#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace turnout {

/// Merges the nodes that exporters repeat in every layer: shape arithmetic, and the making of masks.
class DuplicateMerger {
 public:
  /// Removes the node if one that was passed in earlier gives the same result. Nodes must come in order.
  void merge(Graph& graph, Node& node);

 private:
  std::unordered_map<std::string, Edge*> results_;
};

}  // namespace turnout
