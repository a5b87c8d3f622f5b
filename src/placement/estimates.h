#pragma once

#include "graph/graph.h"

// Sizes that are symbols count as Dim::estimate() has them.

namespace turnout {

/// True for products, convolutions and recurrent layers: the nodes that can repay a copy.
bool is_heavy(const Node& node);

/// In arithmetic operations, without its regions.
double estimate_work(const Node& node);

/// How often one of the node's regions runs for one run of the node.
double estimate_region_runs(const Node& node, size_t region);

int64_t estimate_bytes(const Fact& fact);

}  // namespace turnout
