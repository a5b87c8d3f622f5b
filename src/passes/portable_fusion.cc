#include "passes/portable_fusion.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common/convert.h"
#include "ops/graph_builder.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "passes/exactness.h"
#include "passes/fusion.h"
#include "passes/match.h"
#include "tensor/tensor.h"

namespace turnout {
namespace {

Edge* spelt(GraphBuilder& g) {
  if (const auto* op = g.node().as<Softmax>()) return g.op(g.node().op_type, {g.input(0)}, {{"axis", op->axis}});
  if (const auto* op = g.node().as<Unary>())
    return g.op("Gelu", {g.input(0)}, {{"approximate", op->kind == UnaryKind::GeluTanh ? "tanh" : "none"}});
  const LayerNormalization& op = *g.node().as<LayerNormalization>();
  return g.op("LayerNormalization", {g.input(0), g.input(1), g.input(2)}, {{"axis", op.axis}, {"epsilon", op.epsilon}});
}

/// A node that a fusion has made has no spelling, and one from an expansion has.
void give_spelling(Graph& graph, Node& node) {
  GraphBuilder builder(node);
  Edge* result = spelt(builder);
  result = graph.inline_graph(std::move(builder).finish({result}), node.inputs(), &node).front();
  graph.replace_uses(node.output(), result);
  graph.remove_node(node);
}

void fold_into_convolution(Graph& graph, Node& node) {
  const auto* op = node.as<BatchNormalization>();
  Node* conv =
      op != nullptr && !op->training_mode && node.outputs().size() == 1 ? produced_by<Conv>(node.input(0)) : nullptr;
  if (conv == nullptr || conv->output()->sole_user() != &node || !conv->input(1)->is_constant() ||
      !conv->output()->fact.is_float_tensor() || !conv->input(1)->fact.shape || conv->input(1)->fact.shape->empty()) {
    return;
  }
  if (may_sum_exactly(*conv->input(1))) return;
  const int64_t filters = conv->input(1)->fact.constant->shape().front();
  std::vector<Tensor> vectors;
  for (const Edge* edge : {node.input(1), node.input(2), node.input(3), node.input(4), conv->input(2)}) {
    if (edge != nullptr && (!edge->is_constant() || edge->fact.constant->shape() != Shape{filters})) return;
    vectors.push_back(edge != nullptr ? converted<double>(edge->fact.constant->load())
                                      : make_vector(std::vector<double>(filters)));
  }
  Tensor weights = conv->input(1)->fact.constant->load().clone();
  Tensor bias(DataType::Float32, {filters});
  for (int64_t filter = 0; filter < filters; ++filter) {
    const auto at = [&](size_t index) { return vectors[index].data<double>()[filter]; };
    const double factor = at(0) / std::sqrt(at(3) + op->epsilon);
    if (!(std::abs((at(4) - at(2)) * factor) <= kMaxFoldedBias)) return;
    const int64_t length = weights.size() / filters;
    for (float& weight : weights.values<float>().subspan(filter * length, length))
      weight = static_cast<float>(weight * factor);
    bias.data<float>()[filter] = static_cast<float>((at(4) - at(2)) * factor + at(1));
  }
  graph.set_input(*conv, 1, graph.add_constant(std::move(weights), conv->input(1)->name));
  graph.set_input(*conv, 2, graph.add_constant(std::move(bias), node.input(2)->name));
  Spelling spelling = *conv->spelling;
  spelling.input_places = {0, 1, 2};
  conv->spelling = std::make_shared<const Spelling>(std::move(spelling));
  graph.replace_uses(node.output(), conv->output());
  graph.remove_node(node);
}

}  // namespace

void fuse_into_standard_operators(Graph& graph) {
  fuse_softmax(graph);
  fuse_layer_normalization(graph);
  fuse_gelu(graph);
  const auto sensitive = rounding_sensitive_values(graph);
  rewrite_nodes(graph, [&](Node& node) {
    for (const auto& region : node.regions) fuse_into_standard_operators(*region);
    if (node.spelling == nullptr) return give_spelling(graph, node);
    if (!sensitive.contains(node.output())) fold_into_convolution(graph, node);
  });
}

void halve_weights(Graph& graph) {
  constexpr float kLargestHalf = 65504;
  for (Node* node : graph.nodes()) {
    for (const auto& region : node->regions) halve_weights(*region);
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      Edge* edge = node->input(i);
      if (edge == nullptr || !edge->is_constant() || !edge->fact.is_float_tensor() ||
          edge->fact.constant->size() <= Constant::kSmall)
        continue;
      const Tensor weights = edge->fact.constant->load();
      if (std::ranges::any_of(weights.values<float>(), [](float x) { return std::abs(x) > kLargestHalf; })) continue;
      // It borrows the opset of the node that it stands in front of, as Cast has had one form since the sixth.
      const int64_t opset = node->spelling->domain.empty() ? std::max<int64_t>(node->spelling->opset, 6) : 13;
      Edge* half = graph.add_constant(converted(weights, DataType::Float16), edge->name + "_half");
      Edge* widened = insert_node(graph, *node, "Cast", std::make_shared<Cast>(DataType::Float32), {half});
      widened->name = edge->name;
      widened->producer()->name = edge->name + "_widen";
      widened->producer()->spelling = std::make_shared<const Spelling>(Spelling{"", opset, {{"to", int64_t{1}}}, {0}});
      graph.replace_uses(edge, widened);
    }
  }
  graph.remove_dead();
}

}  // namespace turnout
