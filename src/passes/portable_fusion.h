#pragma once

#include "graph/graph.h"

namespace turnout {

/// The fusions whose results are standard operators again, in the regions too. Every node keeps a spelling.
void fuse_into_standard_operators(Graph& graph);

/// Puts a Cast of a float16 copy in the place of each large float constant that has no element too large for that.
void halve_weights(Graph& graph);

}  // namespace turnout
