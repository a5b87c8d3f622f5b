#pragma once

#include <string>
#include <vector>

#include "providers/provider.h"

namespace turnout::gpu {

/// Why the node cannot run on the device as it stands; empty if it can.
std::string objection_to(const Node& node);

/// Accepts each node if there is no objection to it, or none to the nodes that it decomposes into.
std::vector<Claim> claim_nodes(const Graph& graph);

}  // namespace turnout::gpu
