#pragma once

#include <string>
#include <vector>

#include "providers/compiled/vendor.h"
#include "providers/provider.h"

namespace turnout::compiled {

/// `names` are separated by spaces.
bool is_listed(std::string_view names, const std::string& name);

/// Why the vendor cannot be given this node as it is; empty if it can.
std::string refusal_of(const Node& node, const SupportedOps& supported_ops);

/// Also accepts what can be decomposed, and what follows from shapes and so is folded before the vendor sees it.
std::vector<Claim> claim_nodes(const Graph& graph, const SupportedOps& supported_ops);

void decompose_refused(Graph& graph, const SupportedOps& supported_ops);

}  // namespace turnout::compiled
