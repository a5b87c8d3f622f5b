#include <unordered_map>

#include "passes/lowering/element_chains.h"
#include "passes/lowering/epilogue.h"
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
  if (const std::optional<ClampBounds> clamp = as_clamp(node))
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

void replace_by_chain(Graph& graph, std::span<Node* const> members) {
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
  for (Node* member : members) {
    const Translation step = translate(*member).value();
    const Operand a = operand_of(step.a, step.b);
    const Operand b = operand_of(step.b, step.a);
    operands[member->output()] = chain->program.append(step.function, a, b);
  }
  replace_node(graph, *members.back(), members.back()->op_type, std::move(chain), std::move(inputs));
}

}  // namespace

void make_element_chains(Graph& graph, bool fuse) {
  const size_t limit = fuse ? ElementProgram::kMaxInstructions : 1;
  fuse_element_chains(graph, {[](Node& node) { return translate(node).has_value(); },
                              [limit](std::span<Node* const> members, const Edge&) { return members.size() < limit; },
                              [&graph](std::span<Node* const> members) { replace_by_chain(graph, members); }});
}

}  // namespace turnout::cpu
