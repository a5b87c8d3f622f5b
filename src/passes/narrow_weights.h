#pragma once

#include "graph/graph.h"

// Folding a Cast or a Transpose of a large matrix would make a second copy of it, perhaps a wider one. A provider that
// reads the matrix as it is stored keeps such a node until it has lowered the node's users.

namespace turnout {

/// Whether the node is a Cast of halves to floats, or the Transpose of a matrix.
bool widens_or_transposes(const Node& node);

/// Whether the node only widens or transposes a large constant matrix, for products that take it as their second
/// factor, or for Gathers of its rows.
bool only_presents_weights(const Node& node);

/// Makes each Gather of a widened table read the stored one, and widens what it has gathered.
void gather_before_widening(Graph& graph);

}  // namespace turnout
