#pragma once

#include <string_view>

#include "graph/graph.h"

namespace turnout::gpu {

/// An elementwise node as an expression of the dialect, over floats and 64-bit integers. {0}, {1} and {2} stand for its
/// inputs, and {3} and {4} for a Unary's alpha and beta. Empty for any other node.
std::string_view formula_of(const Node& node);

}  // namespace turnout::gpu
