#include "ops/math/elementwise.h"
#include "ops/math/reduction.h"
#include "ops/nn/normalization.h"
#include "passes/fusion.h"
#include "passes/match.h"
#include "tensor/tensor.h"

namespace turnout {
namespace {

/// The one axis along which `edge` is that reduction of `source`, with the axis kept.
std::optional<size_t> reduced_axis(const Edge* edge, ReduceKind kind, const Edge* source) {
  const Node* node = produced_by<Reduce>(edge);
  if (node == nullptr || node->as<Reduce>()->kind != kind || !node->as<Reduce>()->keep_dims) return std::nullopt;
  const Tensor* axes = node->input(1) != nullptr ? node->input(1)->fact.data() : nullptr;
  if (node->input(0) != source || !source->fact.shape || axes == nullptr || axes->size() != 1) return std::nullopt;
  const int64_t rank = std::ssize(*source->fact.shape);
  const int64_t axis = to_integers(*axes).front();
  return axis >= -rank && axis < rank ? std::optional<size_t>((axis + rank) % rank) : std::nullopt;
}

void fuse_at(Graph& graph, Node& last) {
  const bool is_logarithm = if_binary(&last, BinaryKind::Sub) != nullptr;
  if ((!is_logarithm && if_binary(&last, BinaryKind::Div) == nullptr) || !is_floating(last.output()->fact.type)) return;
  const Node* logarithm = if_unary(last.input(1)->producer(), UnaryKind::Log);
  if (is_logarithm && logarithm == nullptr) return;
  const Edge* sum = is_logarithm ? logarithm->input(0) : last.input(1);
  const Node* exponential = sum->producer() != nullptr && sum->producer()->input(0) != nullptr
                                ? if_unary(sum->producer()->input(0)->producer(), UnaryKind::Exp)
                                : nullptr;
  if (exponential == nullptr || last.input(0) != (is_logarithm ? exponential->input(0) : exponential->output())) return;
  // Without the subtraction of the maximum, the nodes overflow where the operator would not.
  const Node* shift = if_binary(exponential->input(0)->producer(), BinaryKind::Sub);
  const std::optional<size_t> axis = reduced_axis(sum, ReduceKind::Sum, exponential->output());
  if (shift == nullptr || !axis || axis != reduced_axis(shift->input(1), ReduceKind::Max, shift->input(0))) return;
  replace_node(graph, last, is_logarithm ? "LogSoftmax" : "Softmax",
               std::make_shared<Softmax>(is_logarithm ? SoftmaxKind::LogSoftmax : SoftmaxKind::Softmax, *axis),
               {shift->input(0)});
}

}  // namespace

void fuse_softmax(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_at(graph, node); });
}

}  // namespace turnout
