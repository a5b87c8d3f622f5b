#pragma once

#include "graph/graph.h"

namespace turnout {

/// Removes a node that changes nothing, or puts a simpler one in its place. Returns the node that now computes its
/// outputs, or null if none is needed.
Node* clean_up(Graph& graph, Node& node);

}  // namespace turnout
