#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "ops/common/convert.h"
#include "ops/inference.h"
#include "ops/math/reduction.h"
#include "ops/nn/normalization.h"

namespace turnout {

Node* if_unary(Node* node, UnaryKind kind) {
  const auto* op = node != nullptr ? node->as<Unary>() : nullptr;
  return op != nullptr && op->kind == kind ? node : nullptr;
}

Node* if_binary(Node* node, BinaryKind kind) {
  const auto* op = node != nullptr ? node->as<Binary>() : nullptr;
  return op != nullptr && op->kind == kind && node->inputs().size() == 2 ? node : nullptr;
}

Edge* other_input(const Node& node, const Edge* input) { return node.input(node.input(0) == input ? 1 : 0); }

std::optional<float> scalar_beside(const Edge* constant, const Edge* partner) {
  const Tensor* value = constant->fact.data();
  if (value == nullptr || value->size() != 1) return std::nullopt;
  if (value->type() != DataType::Float32 && value->type() != DataType::Float16) return std::nullopt;
  if (value->shape().size() > (partner->fact.shape ? partner->fact.shape->size() : 0)) return std::nullopt;
  return first_value<float>(*value);
}

bool is_close(double value, double exact) { return std::abs(value - exact) <= 1e-6 * std::abs(exact); }

std::optional<Scaled> as_scaled(const Edge* edge) {
  Node* node = edge->producer();
  std::optional<Scaled> scaled;
  if (if_binary(node, BinaryKind::Div) != nullptr) {
    if (const auto divisor = scalar_beside(node->input(1), node->input(0))) scaled = {node->input(0), 1.0 / *divisor};
  } else if (if_binary(node, BinaryKind::Mul) != nullptr) {
    for (size_t side = 0; side < 2; ++side) {
      if (const auto factor = scalar_beside(node->input(side), node->input(1 - side)))
        scaled = {node->input(1 - side), *factor};
    }
  }
  return scaled && std::isnormal(static_cast<float>(scaled->factor)) ? scaled : std::nullopt;
}

std::optional<int64_t> trailing_axes(const Node& node) {
  const std::optional<Dims>& shape = node.input(0)->fact.shape;
  // With no shape, the node is invalid or its axes are unknown.
  if (!shape || !node.output()->fact.shape || shape->empty()) return std::nullopt;
  const auto rank = static_cast<int64_t>(shape->size());
  if (const auto* softmax = node.as<Softmax>()) {
    const int64_t axis = static_cast<int64_t>(normalize_axis(softmax->axis, rank)) - rank;
    return axis == -1 || softmax->spans_trailing_axes ? std::optional(axis) : std::nullopt;
  }
  const Edge* axes = node.input(1);
  if (axes != nullptr && axes->fact.data() == nullptr) return std::nullopt;
  const std::vector<bool> reduced =
      node.as<Reduce>()->reduced_axes(rank, axes != nullptr ? axes->fact.data() : nullptr);
  if (!reduced.back() || !std::is_sorted(reduced.begin(), reduced.end())) return std::nullopt;
  return -std::count(reduced.begin(), reduced.end(), true);
}

Edge* insert_node(Graph& graph, Node& before, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs) {
  Edge* output = graph.add_edge(before.output() != nullptr ? before.output()->name : "");
  Node* node = graph.add_node(std::move(op_type), std::move(op), std::move(inputs), {output}, &before);
  node->name = before.name;
  infer_node(*node, OnInvalidNode::Defer);
  return output;
}

Node* replace_node(Graph& graph, Node& old_node, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs) {
  Node* node = graph.add_node(std::move(op_type), std::move(op), std::move(inputs), old_node.outputs(), &old_node);
  node->name = old_node.name;
  node->origin = old_node.origin;
  graph.remove_node(old_node);
  return node;
}

void rewrite_nodes(Graph& graph, FunctionRef<void(Node&)> rewrite) {
  for (Node* node : graph.nodes()) {
    if (!Graph::is_removed(*node) && node->output() != nullptr) rewrite(*node);
  }
  graph.remove_dead();
}

}  // namespace turnout
