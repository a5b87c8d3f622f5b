#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "passes/match.h"
#include "providers/cpu/element_chain.h"
#include "providers/cpu/lowering.h"

namespace turnout::cpu {
namespace {

using Operand = ElementProgram::Operand;

std::optional<ElementFunction> unary_function(const Unary& op) {
  const auto function = [&op](ElementOp element) { return ElementFunction{element, op.alpha, op.beta}; };
  switch (op.kind) {
      // clang-format off
    case UnaryKind::Abs: return function(ElementOp::Abs);
    case UnaryKind::Neg: return ElementFunction{ElementOp::Affine, -1.0F, -0.0F};
    case UnaryKind::Ceil: return function(ElementOp::Ceil);
    case UnaryKind::Floor: return function(ElementOp::Floor);
    case UnaryKind::Round: return function(ElementOp::Round);
    case UnaryKind::Reciprocal: return function(ElementOp::Reciprocal);
    case UnaryKind::Sqrt: return function(ElementOp::Sqrt);
    case UnaryKind::Exp: return function(ElementOp::Exp);
    case UnaryKind::Log: return function(ElementOp::Log);
    case UnaryKind::Sin: return function(ElementOp::Sin);
    case UnaryKind::Cos: return function(ElementOp::Cos);
    case UnaryKind::Erf: return function(ElementOp::Erf);
    case UnaryKind::Tanh: return function(ElementOp::Tanh);
    case UnaryKind::LeakyRelu: return function(ElementOp::LeakyRelu);
    case UnaryKind::Sigmoid: return function(ElementOp::Sigmoid);
    case UnaryKind::HardSigmoid: return function(ElementOp::HardSigmoid);
    case UnaryKind::HardSwish: return function(ElementOp::HardSwish);
    case UnaryKind::Elu: return function(ElementOp::Elu);
    case UnaryKind::Softplus: return function(ElementOp::Softplus);
    case UnaryKind::Mish: return function(ElementOp::Mish);
    case UnaryKind::Swish: return function(ElementOp::Swish);
    case UnaryKind::Gelu: return function(ElementOp::Gelu);
    case UnaryKind::GeluTanh: return function(ElementOp::GeluTanh);
    default: return std::nullopt;
      // clang-format on
  }
}

std::optional<ElementFunction> binary_function(const Node& node) {
  if (node.inputs().size() != 2) return std::nullopt;
  switch (node.as<Binary>()->kind) {
      // clang-format off
    case BinaryKind::Add: return ElementFunction{ElementOp::Add};
    case BinaryKind::Sub: return ElementFunction{ElementOp::Sub};
    case BinaryKind::Mul: return ElementFunction{ElementOp::Mul};
    case BinaryKind::Div: return ElementFunction{ElementOp::Div};
    case BinaryKind::Min: return ElementFunction{ElementOp::Min};
    case BinaryKind::Max: return ElementFunction{ElementOp::Max};
    case BinaryKind::PRelu: return ElementFunction{ElementOp::PRelu};
    default: return std::nullopt;
      // clang-format on
  }
}

/// A node as one instruction. A unary one has the same edge twice.
struct Translation {
  ElementFunction function;
  Edge* a;
  Edge* b;
};

std::optional<Translation> translate(Node& node) {
  if (node.output() == nullptr || !node.output()->fact.is_float_tensor()) return std::nullopt;
  Edge* x = node.input(0);
  if (const std::optional<Clamp> clamp = as_clamp(node))
    return Translation{{ElementOp::Clamp, clamp->low, clamp->high}, x, x};
  if (if_binary(&node, BinaryKind::Pow) != nullptr) {
    const std::optional<float> exponent = scalar_beside(node.input(1), x);
    if (exponent == 2.0F) return Translation{{ElementOp::Mul}, x, x};
    if (exponent == 3.0F) return Translation{{ElementOp::Cube}, x, x};
    if (exponent == -1.0F) return Translation{{ElementOp::Reciprocal}, x, x};
  }
  const bool is_unary = node.as<Unary>() != nullptr;
  if (!is_unary && node.as<Binary>() == nullptr) return std::nullopt;
  const std::optional<ElementFunction> function = is_unary ? unary_function(*node.as<Unary>()) : binary_function(node);
  if (!function) return std::nullopt;
  return Translation{*function, x, is_unary ? x : node.input(1)};
}

/// Inside a chain it would be computed again for each element that it is broadcast to.
bool is_broadcast_to(const Fact& part, const Fact& whole) {
  if (!part.shape || !whole.shape) return false;
  if (part.shape->size() != whole.shape->size()) return true;
  return !std::ranges::equal(*part.shape, *whole.shape, [](const Dim& a, const Dim& b) { return a != 1 || b == 1; });
}

/// The root, and the nodes before it whose results nothing else needs. Each comes after all its users.
std::vector<Node*> gather_members(Node& root) {
  std::vector<Node*> members = {&root};
  const auto is_member = [&members](const Node* node) { return std::ranges::find(members, node) != members.end(); };
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Edge* input : members[next]->inputs()) {
      Node* producer = input != nullptr ? input->producer() : nullptr;
      if (producer == nullptr || members.size() == ElementProgram::kMostInstructions || is_member(producer)) continue;
      if (!input->is_graph_output() && std::ranges::all_of(input->users(), is_member) && translate(*producer) &&
          !is_broadcast_to(input->fact, root.output()->fact)) {
        members.push_back(producer);
      }
    }
  }
  return members;
}

void replace_by_chain(Graph& graph, const std::vector<Node*>& members) {
  auto chain = std::make_shared<ElementChain>();
  std::vector<Edge*> inputs;
  std::unordered_map<const Edge*, Operand> operands;
  const auto operand_of = [&](Edge* edge, const Edge* partner) {
    const std::optional<float> scalar = partner->is_constant() ? std::nullopt : scalar_beside(edge, partner);
    if (scalar) return Operand::scalar(*scalar);
    const auto [entry, is_new] = operands.try_emplace(edge, Operand::input(inputs.size()));
    if (is_new) inputs.push_back(edge);
    return entry->second;
  };
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    const Translation step = translate(**member).value();
    const Operand a = operand_of(step.a, step.b);
    const Operand b = operand_of(step.b, step.a);
    operands[(*member)->output()] = chain->program.append(step.function, a, b);
  }
  replace_node(graph, *members.front(), members.front()->op_type, std::move(chain), std::move(inputs));
  for (Node* member : std::span(members).subspan(1)) graph.remove_node(*member);
}

}  // namespace

std::optional<Clamp> as_clamp(const Node& node) {
  if (const auto* unary = node.as<Unary>())
    return unary->kind == UnaryKind::Relu ? std::optional(Clamp{.low = 0}) : std::nullopt;
  if (node.as<Clip>() == nullptr) return std::nullopt;
  Clamp clamp;
  for (const auto& [edge, bound] : {std::pair(node.input(1), &clamp.low), std::pair(node.input(2), &clamp.high)}) {
    if (edge == nullptr) continue;
    const std::optional<float> value = scalar_beside(edge, node.input(0));
    if (!value || std::isnan(*value)) return std::nullopt;
    *bound = *value;
  }
  return clamp;
}

void make_element_chains(Graph& graph, bool fuse) {
  const std::vector<Node*> order = graph.nodes();
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (Graph::is_removed(**node) || !translate(**node)) continue;
    replace_by_chain(graph, fuse ? gather_members(**node) : std::vector{*node});
  }
}

}  // namespace turnout::cpu
