#pragma once

#include "graph/origin.h"
#include "support/builder.h"

namespace turnout::testing {

/// Fills the builder with a graph of about `size` nodes: light and heavy ones, shape arithmetic, a size that depends on
/// data, and, if `depth` allows, nested If and Loop.
void build_random_graph(Builder& b, int size, int depth);

/// Gives each node its row, as the reader does, and a name that no other has.
std::vector<Origin> number_nodes(const Graph& graph);

}  // namespace turnout::testing
