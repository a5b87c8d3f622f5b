#include "passes/lowering/epilogue.h"

#include <cmath>

#include "ops/common/convert.h"
#include "ops/math/matmul.h"
#include "passes/match.h"

namespace turnout {

std::optional<ClampBounds> as_clamp(const Node& node) {
  if (const auto* unary = node.as<Unary>())
    return unary->kind == UnaryKind::Relu ? std::optional(ClampBounds{.low = 0}) : std::nullopt;
  if (node.as<Clip>() == nullptr) return std::nullopt;
  ClampBounds clamp;
  for (const auto& [edge, bound] : {std::pair(node.input(1), &clamp.low), std::pair(node.input(2), &clamp.high)}) {
    if (edge == nullptr) continue;
    const std::optional<float> value = scalar_beside(edge, node.input(0));
    if (!value || std::isnan(*value)) return std::nullopt;
    *bound = *value;
  }
  return clamp;
}

bool EpilogueMatcher::take(FunctionRef<bool(Node&)> accepts) {
  Node* user = result().sole_user();
  if (user == nullptr || user->is_shape_arithmetic || user->output() == nullptr) return false;
  if (user->output()->fact.type != result().fact.type || !accepts(*user)) return false;
  last_ = user;
  return true;
}

Edge* EpilogueMatcher::take_addend(FunctionRef<bool(const Dims&, const Dims&)> fits) {
  Edge* addend = nullptr;
  const bool is_taken = take([&](Node& user) {
    if (if_binary(&user, BinaryKind::Add) == nullptr) return false;
    addend = other_input(user, &result());
    const std::optional<Dims>& shape = result().fact.shape;
    return addend != &result() && addend->fact.shape && shape && fits(*addend->fact.shape, *shape);
  });
  return is_taken ? addend : nullptr;
}

std::optional<ClampBounds> EpilogueMatcher::take_clamp() {
  std::optional<ClampBounds> clamp;
  take([&clamp](const Node& user) { return (clamp = as_clamp(user)).has_value(); });
  return clamp;
}

void EpilogueMatcher::replace(Graph& graph, OperatorPtr fused, std::vector<Edge*> inputs) {
  replace_node(graph, *last_, product_.op_type, std::move(fused), std::move(inputs))->name = product_.name;
}

Edge* insert_factor(Graph& graph, Node& before, Edge* edge, float factor) {
  if (factor == 1) return edge;
  return insert_node(graph, before, "Mul", std::make_shared<Binary>(BinaryKind::Mul),
                     {edge, graph.add_constant(converted(make_scalar(factor), edge->fact.type))});
}

void lower_gemm(Graph& graph, Node& gemm, Edge* product) {
  if (Edge* c = gemm.input(2)) {
    product = insert_node(graph, gemm, "Add", std::make_shared<Binary>(BinaryKind::Add),
                          {product, insert_factor(graph, gemm, c, gemm.as<Gemm>()->beta)});
  }
  graph.replace_uses(gemm.output(), product);
}

}  // namespace turnout
