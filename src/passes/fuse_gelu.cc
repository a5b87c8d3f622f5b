#include <cmath>
#include <numbers>

#include "passes/fusion.h"
#include "passes/match.h"

namespace turnout {
namespace {

/// factor * x^x_power * gate^gate_power
struct Monomial {
  double factor = 1;
  int x_power = 0;
  int gate_power = 0;
};

/// Reads a tree of products, in whatever order the exporter wrote it.
std::optional<Monomial> as_monomial(const Edge* edge, const Edge* x, const Edge* gate, int depth = 4) {
  if (edge == x) return Monomial{.x_power = 1};
  if (edge == gate) return Monomial{.gate_power = 1};
  if (depth == 0) return std::nullopt;
  if (const std::optional<Scaled> scaled = as_scaled(edge)) {
    std::optional<Monomial> inner = as_monomial(scaled->input, x, gate, depth - 1);
    if (inner) inner->factor *= scaled->factor;
    return inner;
  }
  if (const Node* power = if_binary(edge->producer(), BinaryKind::Pow); power != nullptr && power->input(0) == x) {
    const float exponent = scalar_beside(power->input(1), x).value_or(0);
    if (exponent == 2 || exponent == 3) return Monomial{.x_power = static_cast<int>(exponent)};
  }
  const Node* product = if_binary(edge->producer(), BinaryKind::Mul);
  if (product == nullptr) return std::nullopt;
  const std::optional<Monomial> a = as_monomial(product->input(0), x, gate, depth - 1);
  const std::optional<Monomial> b = as_monomial(product->input(1), x, gate, depth - 1);
  if (!a || !b) return std::nullopt;
  return Monomial{a->factor * b->factor, a->x_power + b->x_power, a->gate_power + b->gate_power};
}

bool matches(const std::optional<Monomial>& found, const Monomial& wanted) {
  return found && is_close(found->factor, wanted.factor) && found->x_power == wanted.x_power &&
         found->gate_power == wanted.gate_power;
}

/// x, if the node is erf(x / sqrt(2)).
Edge* erf_argument(const Node& erf) {
  const std::optional<Scaled> scaled = as_scaled(erf.input(0));
  return scaled && is_close(scaled->factor, 1 / std::numbers::sqrt2) ? scaled->input : nullptr;
}

/// x, if the node is tanh(sqrt(2 / pi) * (x + 0.044715 x^3)).
Edge* tanh_argument(const Node& tanh) {
  const std::optional<Scaled> scaled = as_scaled(tanh.input(0));
  if (!scaled || !is_close(scaled->factor, std::sqrt(2 / std::numbers::pi))) return nullptr;
  const Node* sum = if_binary(scaled->input->producer(), BinaryKind::Add);
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    Edge* x = sum->input(side);
    if (matches(as_monomial(sum->input(1 - side), x, nullptr), {.factor = 0.044715, .x_power = 3})) return x;
  }
  return nullptr;
}

void fuse_at_curve(Graph& graph, Node& curve) {
  const bool is_erf = if_unary(&curve, UnaryKind::Erf) != nullptr;
  if ((!is_erf && if_unary(&curve, UnaryKind::Tanh) == nullptr) || !curve.output()->fact.is_float_tensor()) return;
  Edge* x = is_erf ? erf_argument(curve) : tanh_argument(curve);
  const Node* gate = if_binary(curve.output()->sole_user(), BinaryKind::Add);
  if (x == nullptr || gate == nullptr || scalar_beside(other_input(*gate, curve.output()), x) != 1.0F) return;
  Node* last = gate->output()->sole_user();
  for (int step = 0; step < 2 && last != nullptr && last->output() != nullptr; ++step) {
    if (matches(as_monomial(last->output(), x, gate->output()), {.factor = 0.5, .x_power = 1, .gate_power = 1})) {
      replace_node(graph, *last, "Gelu", std::make_shared<Unary>(is_erf ? UnaryKind::Gelu : UnaryKind::GeluTanh), {x});
      return;
    }
    last = last->output()->sole_user();
  }
}

}  // namespace

void fuse_gelu(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_at_curve(graph, node); });
}

}  // namespace turnout
