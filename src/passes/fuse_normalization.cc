#include <algorithm>
#include <cmath>

#include "ops/math/reduction.h"
#include "ops/nn/normalization.h"
#include "passes/fusion.h"
#include "passes/match.h"

namespace turnout {
namespace {

/// The first axis, from the end, if the edge is a mean over the last axes that keeps their dimensions.
std::optional<int64_t> trailing_mean(const Edge* edge) {
  const Node* node = produced_by<Reduce>(edge);
  if (node == nullptr || node->as<Reduce>()->kind != ReduceKind::Mean || !node->as<Reduce>()->keep_dims)
    return std::nullopt;
  return trailing_axes(*node);
}

struct Centred {
  Edge* x;
  int64_t axis;
  bool operator==(const Centred&) const = default;
};

std::optional<Centred> as_centred(const Edge* edge) {
  const Node* subtract = if_binary(edge->producer(), BinaryKind::Sub);
  const std::optional<int64_t> axis = subtract != nullptr ? trailing_mean(subtract->input(1)) : std::nullopt;
  if (!axis || subtract->input(1)->producer()->input(0) != subtract->input(0)) return std::nullopt;
  return Centred{subtract->input(0), *axis};
}

Edge* squared_edge(const Edge* edge) {
  if (const Node* power = if_binary(edge->producer(), BinaryKind::Pow)) {
    return scalar_beside(power->input(1), power->input(0)) == 2.0F ? power->input(0) : nullptr;
  }
  const Node* product = if_binary(edge->producer(), BinaryKind::Mul);
  return product != nullptr && product->input(0) == product->input(1) ? product->input(0) : nullptr;
}

/// Epsilon, if `deviation` is sqrt(mean(centred^2) + epsilon).
std::optional<float> deviation_epsilon(const Edge* deviation, const Centred& centred) {
  const Node* root = if_unary(deviation->producer(), UnaryKind::Sqrt);
  const Node* sum = root != nullptr ? if_binary(root->input(0)->producer(), BinaryKind::Add) : nullptr;
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const Edge* variance = sum->input(side);
    if (trailing_mean(variance) != centred.axis) continue;
    const Edge* base = squared_edge(variance->producer()->input(0));
    if (base != nullptr && as_centred(base) == centred) return scalar_beside(sum->input(1 - side), variance);
  }
  return std::nullopt;
}

/// Moves `last` on to its user, if that combines it with a constant of the normalised shape, and returns the constant.
Edge* absorb_parameter(Node*& last, BinaryKind kind, const Dims& normalised) {
  Node* user = if_binary(last->output()->sole_user(), kind);
  Edge* parameter = user != nullptr ? other_input(*user, last->output()) : nullptr;
  if (parameter == nullptr || !parameter->is_constant() || parameter->fact.shape != normalised) return nullptr;
  last = user;
  return parameter;
}

void fuse_at_division(Graph& graph, Node& division) {
  if (if_binary(&division, BinaryKind::Div) == nullptr || !division.output()->fact.is_float_tensor()) return;
  const std::optional<Centred> centred = as_centred(division.input(0));
  const std::optional<float> epsilon = centred ? deviation_epsilon(division.input(1), *centred) : std::nullopt;
  if (!epsilon) return;
  const Dims& shape = centred->x->fact.shape.value();
  const Dims normalised(shape.end() + centred->axis, shape.end());
  Node* last = &division;
  Edge* scale = absorb_parameter(last, BinaryKind::Mul, normalised);
  if (scale == nullptr) scale = graph.add_constant(make_scalar(1.0F));
  Edge* bias = absorb_parameter(last, BinaryKind::Add, normalised);
  replace_node(graph, *last, "LayerNormalization", std::make_shared<LayerNormalization>(centred->axis, *epsilon),
               {centred->x, scale, bias});
}

void expand_batch_normalization_at(Graph& graph, Node& node) {
  const auto* op = node.as<BatchNormalization>();
  if (op == nullptr || op->training_mode || node.outputs().size() != 1) return;
  const Fact& x = node.output()->fact;
  if (!x.is_float_tensor() || !x.shape || x.shape->size() < 2) return;
  std::vector<Tensor> parameters;
  for (const Edge* input : std::span(node.inputs()).subspan(1)) {
    if (!input->is_constant() || !input->fact.is_float_tensor() || !input->fact.has_rank(1)) return;
    parameters.push_back(input->fact.constant->load());
  }
  Shape shape(x.shape->size() - 1, 1);
  shape[0] = parameters[0].size();
  // A Mul would broadcast a single channel, where BatchNormalization refuses it.
  if ((*x.shape)[1] != shape[0] || node.input(0)->fact.shape != x.shape) return;
  Tensor factors(DataType::Float32, shape);
  for (int64_t c = 0; c < shape[0]; ++c) {
    const double variance = parameters[3].data<float>()[c];
    factors.data<float>()[c] = static_cast<float>(parameters[0].data<float>()[c] / std::sqrt(variance + op->epsilon));
    if (!std::isfinite(factors.data<float>()[c])) return;
  }
  // The mean goes first, since x * factor - mean * factor would cancel.
  const auto by_channel = [&](const Tensor& values) { return graph.add_constant(reshaped(values, shape)); };
  Edge* centred = insert_node(graph, node, "Sub", std::make_shared<Binary>(BinaryKind::Sub),
                              {node.input(0), by_channel(parameters[2])});
  Edge* scaled =
      insert_node(graph, node, "Mul", std::make_shared<Binary>(BinaryKind::Mul), {centred, by_channel(factors)});
  replace_node(graph, node, "Add", std::make_shared<Binary>(BinaryKind::Add), {scaled, by_channel(parameters[1])});
}

}  // namespace

void fuse_layer_normalization(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_at_division(graph, node); });
}

void expand_batch_normalization(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { expand_batch_normalization_at(graph, node); });
}

}  // namespace turnout
