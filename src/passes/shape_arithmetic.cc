#include "passes/shape_arithmetic.h"

#include <algorithm>
#include <unordered_set>

#include "ops/control/control_flow.h"
#include "ops/operator.h"

namespace turnout {
namespace {

/// Such a node keeps a shape small even where the rank, and so the shape's length, is unknown.
bool only_rearranges(const Node& node) {
  return node.op->traits().is_view || node.op_type == "Slice" || node.op_type == "Concat" || node.op_type == "Gather" ||
         node.op_type == "Cast";
}

bool can_run_at_bind(const Node& node) {
  const Traits traits = node.op->traits();
  return !traits.is_dynamic && !traits.is_random &&
         std::ranges::all_of(node.inputs(), [](const Edge* edge) { return edge == nullptr || edge->fact.is_tensor(); });
}

bool only_steers(const Edge* edge, const Edge* loop_condition) {
  if (edge == nullptr) return true;
  if (edge->is_graph_output() && edge != loop_condition) return false;
  return std::ranges::all_of(edge->users(), [edge](const Node* user) {
    if (user->is_shape_arithmetic) return !user->op->traits().reads_only_shapes;
    for (size_t i = 0; i < user->inputs().size(); ++i) {
      if (user->input(i) == edge && !steers(*user, i)) return false;
    }
    return true;
  });
}

bool holds_integers(const Edge* edge) {
  return edge == nullptr || is_integer(edge->fact.type) || edge->fact.type == DataType::Bool;
}

/// Whether the node makes something small out of sizes, small constants and the results of nodes that `counts`.
bool follows_from_shapes(const Node& node, FunctionRef<bool(const Node&)> counts) {
  const auto is_from_shapes = [&counts](const Edge* edge) {
    if (edge == nullptr || edge->is_constant()) return is_small(edge);
    return edge->producer() != nullptr ? counts(*edge->producer()) : edge->fact.elements.has_value();
  };
  return node.op->traits().reads_only_shapes ||
         (std::ranges::all_of(node.inputs(), is_from_shapes) &&
          (std::ranges::all_of(node.outputs(), is_small) || only_rearranges(node)));
}

void mark(const Graph& graph, const Edge* loop_condition) {
  const std::vector<Node*> nodes = graph.nodes();
  // These may pass through floats, as Resize's scales do. Such a node is shape arithmetic only if it ends in a shape.
  std::unordered_set<const Node*> derived;
  for (Node* node : nodes) {
    for (const auto& region : node->regions)
      mark(*region, node->as<Loop>() != nullptr ? region->outputs().front() : nullptr);
    if (!can_run_at_bind(*node) ||
        !follows_from_shapes(*node, [&derived](const Node& source) { return derived.contains(&source); }))
      continue;
    derived.insert(node);
    node->is_shape_arithmetic |=
        std::ranges::all_of(node->outputs(), holds_integers) &&
        follows_from_shapes(*node, [](const Node& source) { return source.is_shape_arithmetic; });
  }
  const auto is_small_integer = [](const Edge* edge) { return holds_integers(edge) && is_small(edge); };
  for (auto last = nodes.rbegin(); last != nodes.rend(); ++last) {
    Node& node = **last;
    const bool is_slight =
        derived.contains(&node) || (std::ranges::all_of(node.inputs(), is_small_integer) &&
                                    std::ranges::all_of(node.outputs(), is_small_integer) && can_run_at_bind(node));
    node.is_shape_arithmetic |= is_slight && std::ranges::all_of(node.outputs(), [&](const Edge* edge) {
                                  return only_steers(edge, loop_condition);
                                });
  }
}

}  // namespace

void mark_shape_arithmetic(const Graph& graph) { mark(graph, nullptr); }

bool steers(const Node& node, size_t input) {
  if (node.as<If>() != nullptr) return input == 0;
  if (node.as<Loop>() != nullptr) return input < Loop::kFirstCarried;
  return node.op->traits().is_shape_input(input);
}

}  // namespace turnout
