#include <algorithm>

#include "ops/cast.h"
#include "passes/match.h"
#include "providers/gpu/element_chain.h"
#include "providers/gpu/formulas.h"
#include "providers/gpu/lowering.h"

namespace turnout::gpu {
namespace {

constexpr size_t kMostMembers = 32;

bool is_elementwise(const Node& node) { return !node.is_shape_arithmetic && !formula_of(node).empty(); }

/// Inside a chain halves are floats, so the rounding that a cast asks for happens only where they are stored.
bool rounds_to_half(const Node& node) {
  return node.output()->fact.type == DataType::Float16 &&
         (node.as<Cast>() != nullptr || node.as<CastLike>() != nullptr);
}

/// Inside a chain it would be computed again for each element that it is broadcast to.
bool is_broadcast_to(const Fact& part, const Fact& whole) {
  if (!part.shape || !whole.shape) return false;
  return !std::ranges::equal(*part.shape, *whole.shape, [](const Dim& a, const Dim& b) { return a != 1 || b == 1; });
}

bool is_bound_of_clip(const Node& user, const Edge* edge) {
  return user.as<Clip>() != nullptr && (user.input(1) == edge || user.input(2) == edge);
}

/// The root, and the nodes before it whose results nothing else needs. Each comes after all its users.
std::vector<Node*> gather_members(Node& root) {
  std::vector<Node*> members = {&root};
  const auto is_member = [&members](const Node* node) { return std::ranges::find(members, node) != members.end(); };
  // At most this many, as an edge that is read twice counts twice.
  size_t inputs = root.inputs().size();
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Edge* input : read_inputs(*members[next])) {
      Node* producer = input != nullptr ? input->producer() : nullptr;
      if (producer == nullptr || is_member(producer) || !is_elementwise(*producer) || rounds_to_half(*producer))
        continue;
      const size_t grown = inputs - 1 + producer->inputs().size();
      const auto reads_it_inside = [&](const Node* user) { return is_member(user) && !is_bound_of_clip(*user, input); };
      if (members.size() == kMostMembers || grown > kMostChainInputs || input->is_graph_output() ||
          !std::ranges::all_of(input->users(), reads_it_inside) || is_broadcast_to(input->fact, root.output()->fact)) {
        continue;
      }
      members.push_back(producer);
      inputs = grown;
    }
  }
  return members;
}

}  // namespace

void make_element_chains(Graph& graph, bool fuse) {
  const std::vector<Node*> order = graph.nodes();
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (Graph::is_removed(**node) || !is_elementwise(**node)) continue;
    const std::vector<Node*> members = fuse ? gather_members(**node) : std::vector{*node};
    const GeneratedChain chain = generate_chain(std::vector(members.rbegin(), members.rend()));
    replace_node(graph, **node, (*node)->op_type, chain.op, chain.inputs);
    for (Node* member : std::span(members).subspan(1)) graph.remove_node(*member);
  }
  graph.remove_dead();
}

}  // namespace turnout::gpu
