#include "passes/lowering/element_chains.h"

#include <algorithm>

namespace turnout {
namespace {

/// Inside a chain it would be computed again for each element that it is broadcast to.
bool is_broadcast_to(const Fact& part, const Fact& whole) {
  if (!part.shape || !whole.shape) return false;
  return !std::ranges::equal(*part.shape, *whole.shape, [](const Dim& a, const Dim& b) { return a != 1 || b == 1; });
}

/// Each member comes after all its users.
std::vector<Node*> gather_members(Node& root, const ChainRules& rules) {
  std::vector<Node*> members = {&root};
  const auto is_member = [&members](const Node* node) { return std::ranges::find(members, node) != members.end(); };
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Edge* input : members[next]->inputs()) {
      Node* producer = input != nullptr ? input->producer() : nullptr;
      if (producer == nullptr || is_member(producer) || input->is_graph_output()) continue;
      if (std::ranges::all_of(input->users(), is_member) && rules.is_elementwise(*producer) &&
          !is_broadcast_to(input->fact, root.output()->fact) && rules.has_room_for(members, *input)) {
        members.push_back(producer);
      }
    }
  }
  return members;
}

}  // namespace

void fuse_element_chains(Graph& graph, const ChainRules& rules) {
  const std::vector<Node*> order = graph.nodes();
  for (auto root = order.rbegin(); root != order.rend(); ++root) {
    if (Graph::is_removed(**root) || !rules.is_elementwise(**root)) continue;
    const std::vector<Node*> members = gather_members(**root, rules);
    rules.replace(std::vector(members.rbegin(), members.rend()));
    for (Node* member : std::span(members).subspan(1)) graph.remove_node(*member);
  }
  graph.remove_dead();
}

}  // namespace turnout
