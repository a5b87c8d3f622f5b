#pragma once

#include "onnx/messages.h"

namespace turnout::proto {

/// Puts each node after those that it needs, moving as few as it can, and finds the graph's free names.
/// Its subgraphs must have been through this already. Throws InvalidGraph for a cycle.
void order_nodes(Graph& graph);

}  // namespace turnout::proto
