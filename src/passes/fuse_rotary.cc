#include "ops/attention/fused.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/slice.h"
#include "passes/fusion.h"
#include "passes/match.h"

namespace turnout {
namespace {

/// The one element of a constant input; `absent` if the input is left out.
std::optional<int64_t> only_element(const Edge* edge, std::optional<int64_t> absent = {}) {
  if (edge == nullptr) return absent;
  const Tensor* data = edge->fact.data();
  return data != nullptr && data->size() == 1 ? std::optional(to_integers(*data).front()) : std::nullopt;
}

bool is_last_axis(std::optional<int64_t> axis) { return axis && (*axis == 3 || *axis == -1); }

/// Whether `part` is the half of the last axis of `x` that starts at `first`.
bool is_half_of(const Edge* part, const Edge* x, int64_t first, int64_t pairs) {
  const Node* slice = produced_by<Slice>(part);
  return slice != nullptr && slice->input(0) == x && only_element(slice->input(1)) == first &&
         is_last_axis(only_element(slice->input(3))) && only_element(slice->input(4), 1) == 1 &&
         part->fact.has_rank(4) && part->fact.shape->back() == pairs;
}

bool is_turned(const Edge* turned, const Edge* x, int64_t pairs) {
  const Node* join = produced_by<Concat>(turned);
  if (join == nullptr || join->inputs().size() != 2 || !is_last_axis(join->as<Concat>()->axis)) return false;
  const Node* negation = if_unary(join->input(0)->producer(), UnaryKind::Neg);
  return negation != nullptr && is_half_of(negation->input(0), x, pairs, pairs) &&
         is_half_of(join->input(1), x, 0, pairs);
}

void fuse_rotary_at(Graph& graph, Node& sum) {
  if (if_binary(&sum, BinaryKind::Add) == nullptr || !is_float_or_half(sum.output()->fact.type)) return;
  // Each of the three operations may have its operands in either order.
  for (size_t order = 0; order < 8; ++order) {
    const Node* straight = if_binary(sum.input(order & 1)->producer(), BinaryKind::Mul);
    const Node* crossed = if_binary(sum.input(~order & 1)->producer(), BinaryKind::Mul);
    if (straight == nullptr || crossed == nullptr) return;
    Edge* x = straight->input(order >> 1 & 1);
    Edge* cos = straight->input(~order >> 1 & 1);
    Edge* sin = crossed->input(~order >> 2 & 1);
    if (!x->fact.has_rank(4) || !x->fact.shape->back().is_constant()) continue;
    const int64_t size = x->fact.shape->back().value();
    if (size == 0 || size % 2 != 0 || !is_turned(crossed->input(order >> 2 & 1), x, size / 2)) continue;
    if (cos->fact.has_rank(4) && cos->fact.shape == sin->fact.shape && cos->fact.shape->back() == size)
      replace_node(graph, sum, "RotaryEmbedding", std::make_shared<Rotary>(size / 2, false), {x, cos, sin});
    return;
  }
}

}  // namespace

void fuse_rotary(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_rotary_at(graph, node); });
}

}  // namespace turnout
