#pragma once

#include <optional>

#include "graph/graph.h"

// Spells operators out in simpler standard ones, for a provider that has no kernel for them.

namespace turnout {

/// A graph with the node's inputs and output, and with all its facts; nothing if the node has no decomposition.
std::optional<Graph> decomposition_of(const Node& node);

/// Puts the decomposition, if there is one, in the node's place.
void decompose(Graph& graph, Node& node);

}  // namespace turnout
