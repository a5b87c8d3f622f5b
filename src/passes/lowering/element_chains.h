#pragma once

#include <span>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace turnout {

/// How one provider fuses elementwise nodes into a chain, which crosses memory once.
struct ChainRules {
  /// Whether the node can be part of a chain.
  FunctionRef<bool(Node& node)> is_elementwise;
  /// Whether a chain with these members can also take the node that computes `input`.
  FunctionRef<bool(std::span<Node* const> members, const Edge& input)> has_room_for;
  /// Puts one node in the place of the last member. The members are in the order in which they run.
  FunctionRef<void(std::span<Node* const> members)> replace;
};

/// Replaces each elementwise node, together with the nodes before it whose results nothing else needs.
void fuse_element_chains(Graph& graph, const ChainRules& rules);

}  // namespace turnout
