#pragma once

#include "graph/graph.h"

namespace turnout {

/// Marks, in the regions too, the nodes that compute small integers from shapes, and the other small computations
/// that serve only as a shape or as the condition of an If or a Loop. No mark is ever taken away.
void mark_shape_arithmetic(const Graph& graph);

/// True if the host reads this input to steer the node: a shape input, a condition, a trip count.
bool steers(const Node& node, size_t input);

}  // namespace turnout
