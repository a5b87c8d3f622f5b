#include <cmath>
#include <numeric>

#include "ops/attention/fused_attention.h"
#include "ops/math/matmul.h"
#include "ops/nn/normalization.h"
#include "ops/tensor/movement.h"
#include "passes/fusion.h"
#include "passes/match.h"

namespace turnout {
namespace {

std::vector<int64_t> unchanged_order(size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

bool keeps_last_axis(const std::vector<int64_t>& order) {
  return order.back() + 1 == static_cast<int64_t>(order.size());
}

struct Operand {
  Edge* edge;
  std::vector<int64_t> order;
};

/// Looks through transposes, and through constant factors if there is a `scale` to gather them in.
Operand trace_operand(Edge* edge, size_t rank, double* scale, bool needs_contiguous_rows) {
  Operand operand = {edge, unchanged_order(rank)};
  while (true) {
    if (const std::optional<Scaled> scaled = scale != nullptr ? as_scaled(operand.edge) : std::nullopt) {
      *scale *= scaled->factor;
      operand.edge = scaled->input;
      continue;
    }
    const Node* transpose = produced_by<Transpose>(operand.edge);
    if (transpose == nullptr || !transpose->input(0)->fact.has_rank(rank)) return operand;
    std::vector<int64_t> order = permuted(transpose->as<Transpose>()->order(rank), operand.order);
    if (needs_contiguous_rows && !keeps_last_axis(order)) return operand;
    operand = {transpose->input(0), std::move(order)};
  }
}

/// The MatMul behind the scores, through any constant factors, if nothing else needs what lies between.
const Node* trace_product(const Edge* scores, double& scale) {
  double factor = 1;
  while (scores->sole_user() != nullptr) {
    if (const Node* product = produced_by<MatMul>(scores)) {
      scale = factor;
      return product;
    }
    const std::optional<Scaled> scaled = as_scaled(scores);
    if (!scaled) break;
    factor *= scaled->factor;
    scores = scaled->input;
  }
  return nullptr;
}

/// The result of Where(IsNaN(weights), 0, weights), if that is all that becomes of the weights.
Edge* with_nan_zeroed(const Edge* weights) {
  if (weights->users().size() != 2 || weights->is_graph_output()) return nullptr;
  for (const Node* where : weights->users()) {
    if (where->as<Where>() == nullptr || where->input(2) != weights) continue;
    const Node* test = produced_by<IsNaN>(where->input(0));
    const bool matches = test != nullptr && test->input(0) == weights && test->output()->sole_user() == where;
    if (matches && scalar_beside(where->input(1), weights) == 0.0F) return where->output();
  }
  return nullptr;
}

void fuse_at_softmax(Graph& graph, Node& softmax, Reals reals) {
  if (softmax.as<Softmax>() == nullptr || softmax.as<Softmax>()->kind != SoftmaxKind::Softmax) return;
  const Fact& result = softmax.output()->fact;
  const bool is_taken =
      result.is_float_tensor() || (reals == Reals::FloatsAndHalves && result.type == DataType::Float16);
  if (!is_taken || trailing_axes(softmax) != -1) return;
  const size_t rank = softmax.output()->fact.shape.value().size();

  double scale = 1;
  Edge* mask = nullptr;
  const Node* scores = trace_product(softmax.input(0), scale);
  const Node* sum = if_binary(softmax.input(0)->producer(), BinaryKind::Add);
  for (size_t side = 0; scores == nullptr && sum != nullptr && sum->output()->sole_user() != nullptr && side < 2;
       ++side) {
    scores = trace_product(sum->input(side), scale);
    mask = sum->input(1 - side);
  }

  Edge* zeroed = with_nan_zeroed(softmax.output());
  const Edge* weights = zeroed != nullptr ? zeroed : softmax.output();
  Node* last = weights->sole_user();
  if (scores == nullptr || last == nullptr || last->as<MatMul>() == nullptr || last->input(1) == weights) return;
  for (const Edge* edge : {scores->input(0), scores->input(1), last->input(1), last->output()}) {
    if (rank < 2 || !edge->fact.has_rank(rank)) return;
  }

  const Operand query = trace_operand(scores->input(0), rank, &scale, true);
  const Operand key = trace_operand(scores->input(1), rank, &scale, false);
  const Operand value = trace_operand(last->input(1), rank, nullptr, false);
  if (!std::isnormal(static_cast<float>(scale))) return;
  auto attention = std::make_shared<FusedAttention>();
  attention->query_order = query.order;
  attention->key_order = key.order;
  attention->value_order = value.order;
  attention->output_order = unchanged_order(rank);
  attention->scale = static_cast<float>(scale);
  attention->zeroes_nan_weights = zeroed != nullptr;
  Node* user = last->output()->sole_user();
  if (user != nullptr && user->as<Transpose>() != nullptr && user->output()->fact.has_rank(rank) &&
      keeps_last_axis(user->as<Transpose>()->order(rank))) {
    attention->output_order = user->as<Transpose>()->order(rank);
    last = user;
  }
  replace_node(graph, *last, "Attention", std::move(attention), {query.edge, key.edge, value.edge, mask});
}

}  // namespace

void fuse_attention(Graph& graph, Reals reals) {
  rewrite_nodes(graph, [&](Node& node) { fuse_at_softmax(graph, node, reals); });
}

}  // namespace turnout
