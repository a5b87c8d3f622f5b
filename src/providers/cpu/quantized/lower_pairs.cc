#include <cmath>

#include "ops/common/convert.h"
#include "ops/math/cast.h"
#include "ops/math/matmul.h"
#include "ops/nn/pooling.h"
#include "ops/quantized/integer_products.h"
#include "ops/quantized/linear.h"
#include "ops/tensor/movement.h"
#include "passes/folding.h"
#include "passes/match.h"
#include "providers/cpu/quantized/lowering.h"

namespace turnout::cpu {
namespace {

/// Scales that neither vanish nor overflow when a few are multiplied.
bool is_moderate(float scale) { return scale > 1e-12F && scale < 1e12F; }

/// A scale for each channel of constant bytes, if the node has one for all or one for each.
std::optional<std::vector<float>> channel_scales(const Node& dequantize, size_t channel_axis) {
  const Fact& weights = dequantize.input(0)->fact;
  const Granularity& granularity = dequantize.as<DequantizeLinear>()->granularity;
  const auto is_fixed = [](const Edge* edge) { return edge == nullptr || edge->is_constant(); };
  if (!std::ranges::all_of(dequantize.inputs(), is_fixed) || !is_byte_integer(weights.type)) return std::nullopt;
  const Shape& shape = weights.constant->shape();
  const Tensor given = converted<float>(dequantize.input(1)->fact.constant->load());
  if (given.size() != 1 &&
      (granularity.block_size != 0 || normalize_axis(granularity.axis, shape.size()) != channel_axis))
    return std::nullopt;
  std::vector<float> scales(shape[channel_axis]);
  for (size_t c = 0; c < scales.size(); ++c) scales[c] = given.data<float>()[given.size() == 1 ? 0 : c];
  return !scales.empty() && std::ranges::all_of(scales, is_moderate) ? std::optional(scales) : std::nullopt;
}

/// The bias in steps of the sums' scales, if it is made of whole steps, as quantisers make it.
std::optional<std::vector<int32_t>> bias_in_steps(const Tensor& bias, const std::vector<float>& scales, int64_t depth) {
  // With the largest sum that the product can have, it must still fit.
  const double limit = 0x1p31 - 255.0 * 255 * static_cast<double>(depth);
  std::vector<int32_t> steps;
  for (const float scale : scales) {
    const double exact = bias.data<float>()[steps.size()];
    const double count = std::nearbyint(exact / scale);
    if (!(std::abs(count) < limit) || !is_close(count * scale, exact)) return std::nullopt;
    steps.push_back(static_cast<int32_t>(count));
  }
  return steps;
}

// Past this, a sum could overflow 32 bits.
constexpr int64_t kMaxExactDepth = 33000;

void multiply_bytes(Graph& graph, Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* gemm = node.as<Gemm>();
  if (conv == nullptr && gemm == nullptr && node.as<MatMul>() == nullptr) return;
  if (gemm != nullptr && (gemm->alpha != 1 || gemm->beta != 1 || gemm->transpose_a)) return;
  const Node* x = produced_by<DequantizeLinear>(node.input(0));
  const Node* w = produced_by<DequantizeLinear>(node.input(1));
  const std::optional<ByteScale> x_scale = byte_scale_of(x);
  if (!x_scale || !is_moderate(x_scale->scale) || w == nullptr || !node.output()->fact.shape) return;
  if (conv == nullptr && !node.input(1)->fact.has_rank(2)) return;
  const bool transposes = gemm != nullptr && gemm->transpose_b;
  std::optional<std::vector<float>> scales = channel_scales(*w, conv != nullptr || transposes ? 0 : 1);
  if (!scales) return;
  const int64_t channels = std::ssize(*scales);
  const int64_t depth = w->input(0)->fact.constant->size() / channels;
  const Edge* bias = node.input(2);
  if (depth > kMaxExactDepth || (bias != nullptr && (!bias->is_constant() || bias->fact.shape != Dims{channels})))
    return;
  for (float& scale : *scales) scale *= x_scale->scale;

  Shape by_channel(conv != nullptr ? node.output()->fact.shape->size() - 1 : 1, 1);
  by_channel[0] = channels;
  const auto apply = [&](BinaryKind kind, Edge* edge, const Tensor& values) {
    return insert_node(graph, node, kind == BinaryKind::Add ? "Add" : "Mul", std::make_shared<Binary>(kind),
                       {edge, graph.add_constant(reshaped(values, by_channel))});
  };
  Edge* weights = w->input(0);
  if (transposes) {
    weights = insert_node(graph, node, "Transpose", std::make_shared<Transpose>(std::vector<int64_t>{1, 0}), {weights});
    ConstantFolder().fold(graph, *weights->producer());
  }
  OperatorPtr product = std::make_shared<MatMulInteger>();
  if (conv != nullptr) product = std::make_shared<ConvInteger>(*conv);
  const auto flattened = [&graph](Edge* zero_points) {
    if (zero_points == nullptr) return zero_points;
    return graph.add_constant(reshaped(zero_points->fact.constant->load(), {zero_points->fact.constant->size()}));
  };
  Edge* y = insert_node(graph, node, node.op_type, product,
                        {x->input(0), weights, flattened(x->input(2)), flattened(w->input(2))});
  const auto steps = bias != nullptr ? bias_in_steps(bias->fact.constant->load(), *scales, depth) : std::nullopt;
  if (steps) y = apply(BinaryKind::Add, y, make_vector(*steps));
  y = insert_node(graph, node, "Cast", std::make_shared<Cast>(DataType::Float32), {y});

  // With the result's scale merged into the others, each sum is rounded as QLinearConv and QLinearMatMul round it.
  Node* user = node.output()->sole_user();
  const bool is_quantized = user != nullptr && user->as<QuantizeLinear>() != nullptr && (bias == nullptr || steps);
  const std::optional<ByteScale> y_scale = is_quantized ? byte_scale_of(user) : std::nullopt;
  if (y_scale && is_moderate(y_scale->scale)) {
    for (float& scale : *scales) scale /= y_scale->scale;
    graph.set_input(*user, 1, graph.add_constant(make_scalar(1.0F)));
  }
  y = apply(BinaryKind::Mul, y, make_vector(*scales));
  if (bias != nullptr && !steps) y = apply(BinaryKind::Add, y, bias->fact.constant->load());
  graph.replace_uses(node.output(), y);
}

/// Takes away a DequantizeLinear and a QuantizeLinear that undo each other across a node which only picks elements.
void pick_bytes(Graph& graph, Node& quantize) {
  const std::optional<ByteScale> scale =
      quantize.as<QuantizeLinear>() != nullptr ? byte_scale_of(&quantize) : std::nullopt;
  const Node* picker = scale && is_moderate(scale->scale) ? quantize.input(0)->producer() : nullptr;
  if (picker == nullptr || picker->outputs().size() != 1 || picker->output()->sole_user() == nullptr) return;
  const auto* pool = picker->as<Pool>();
  const bool picks = picker->op->traits().is_view || picker->as<Transpose>() != nullptr ||
                     (pool != nullptr && pool->kind == PoolKind::Max);
  const Node* dequantize = picks ? produced_by<DequantizeLinear>(picker->input(0)) : nullptr;
  if (byte_scale_of(dequantize) != scale) return;
  std::vector<Edge*> inputs = picker->inputs();
  inputs[0] = dequantize->input(0);
  replace_node(graph, quantize, picker->op_type, picker->op, std::move(inputs))->name = picker->name;
}

}  // namespace

void compute_on_bytes(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { multiply_bytes(graph, node); });
  rewrite_nodes(graph, [&graph](Node& node) { pick_bytes(graph, node); });
}

void fold_dequantized_weights(Graph& graph) {
  ConstantFolder folder;
  rewrite_nodes(graph, [&](Node& node) {
    if (node.as<DequantizeLinear>() != nullptr) folder.fold(graph, node);
  });
}

}  // namespace turnout::cpu
