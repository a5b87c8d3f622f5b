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

struct RootMeanSquare {
  Edge* x;
  int64_t axis;
  float epsilon;
};

/// Sees the edge as sqrt(mean(x^2) + epsilon).
std::optional<RootMeanSquare> as_root_mean_square(const Edge* edge) {
  const Node* root = if_unary(edge->producer(), UnaryKind::Sqrt);
  const Node* sum = root != nullptr ? if_binary(root->input(0)->producer(), BinaryKind::Add) : nullptr;
  for (size_t side = 0; sum != nullptr && side < 2; ++side) {
    const Edge* mean = sum->input(side);
    const std::optional<int64_t> axis = trailing_mean(mean);
    Edge* x = axis ? squared_edge(mean->producer()->input(0)) : nullptr;
    const std::optional<float> epsilon = scalar_beside(sum->input(1 - side), mean);
    if (axis && x != nullptr && epsilon) return RootMeanSquare{x, *axis, *epsilon};
  }
  return std::nullopt;
}

/// Null unless the edge is one over another.
Edge* reciprocal_of(const Edge* edge) {
  if (const Node* node = if_unary(edge->producer(), UnaryKind::Reciprocal)) return node->input(0);
  const Node* node = if_binary(edge->producer(), BinaryKind::Div);
  return node != nullptr && scalar_beside(node->input(0), node->input(1)) == 1.0F ? node->input(1) : nullptr;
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
  const std::optional<RootMeanSquare> deviation = as_root_mean_square(division.input(1));
  if (!centred || !deviation || deviation->axis != centred->axis || as_centred(deviation->x) != centred) return;
  const Dims& shape = centred->x->fact.shape.value();
  const Dims normalised(shape.end() + centred->axis, shape.end());
  Node* last = &division;
  Edge* scale = absorb_parameter(last, BinaryKind::Mul, normalised);
  if (scale == nullptr) scale = graph.add_constant(make_scalar(1.0F));
  Edge* bias = absorb_parameter(last, BinaryKind::Add, normalised);
  replace_node(graph, *last, "LayerNormalization",
               std::make_shared<LayerNormalization>(centred->axis, deviation->epsilon), {centred->x, scale, bias});
}

void fuse_rms_at(Graph& graph, Node& node) {
  const bool divides = if_binary(&node, BinaryKind::Div) != nullptr;
  if ((!divides && if_binary(&node, BinaryKind::Mul) == nullptr) || !node.output()->fact.is_float_tensor()) return;
  for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
    const Edge* root = divides ? node.input(1) : reciprocal_of(node.input(1 - side));
    const std::optional<RootMeanSquare> norm = root != nullptr ? as_root_mean_square(root) : std::nullopt;
    if (!norm || norm->x != node.input(side)) continue;
    const Dims& shape = norm->x->fact.shape.value();
    Node* last = &node;
    Edge* scale = absorb_parameter(last, BinaryKind::Mul, Dims(shape.end() + norm->axis, shape.end()));
    replace_node(graph, *last, "RMSNormalization", std::make_shared<RmsNormalization>(norm->axis, norm->epsilon),
                 {norm->x, scale != nullptr ? scale : graph.add_constant(make_scalar(1.0F))});
    return;
  }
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

void fuse_rms_normalization(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_rms_at(graph, node); });
}

void expand_batch_normalization(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { expand_batch_normalization_at(graph, node); });
}

}  // namespace turnout
