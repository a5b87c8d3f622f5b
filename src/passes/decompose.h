#pragma once

#include "graph/graph.h"

// Spells operators out in simpler standard ones, for a provider that has no kernel for them.

namespace turnout {

/// The other two functions need this to hold.
bool has_decomposition(const Node& node);

/// A graph with the node's inputs and output, and with all its facts. Which operators it has, on which types and ranks,
/// follows from the node's op_type and from the types and ranks of its values.
Graph decomposition_of(const Node& node);

/// Puts the decomposition in the node's place.
void decompose(Graph& graph, Node& node);

}  // namespace turnout
