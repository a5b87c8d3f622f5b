#include "ops/common/convert.h"
#include "ops/math/cast.h"
#include "ops/quantized/integer_products.h"
#include "passes/match.h"
#include "providers/cpu/quantized/block_dense.h"
#include "providers/cpu/quantized/integer_product.h"
#include "providers/cpu/quantized/lowering.h"

namespace turnout::cpu {
namespace {

/// True if the edge has one value, or one for each channel on its last axis, and no more than `rank` axes.
bool is_by_channel(const Edge& edge, const Dim& channels, size_t rank) {
  const std::optional<int64_t> size = edge.fact.static_size();
  if (!size || edge.fact.shape.value().size() > rank) return false;
  return size == 1 || (channels == *size && edge.fact.shape->back() == *size);
}

void make_block_dense(Graph& graph, Node& node, const MatMulNBits& format) {
  const auto is_fixed = [](const Edge* edge) { return edge == nullptr || edge->is_constant(); };
  if (!node.output()->fact.is_float_tensor() || (format.bits != 4 && format.bits != 8) || format.depth == 0) return;
  if (!node.output()->fact.shape || node.input(MatMulNBits::kGroups) != nullptr) return;
  if (!std::all_of(node.inputs().begin() + 1, node.inputs().end(), is_fixed)) return;
  auto op = std::make_shared<BlockDense>();
  op->format = format;
  op->scales = node.input(MatMulNBits::kScales)->fact.constant;
  if (const Edge* zero_points = node.input(MatMulNBits::kZeroPoints)) op->zero_points = zero_points->fact.constant;
  if (const Edge* bias = node.input(MatMulNBits::kBias)) {
    const Tensor values = converted<float>(bias->fact.constant->load());
    op->epilogue.bias.assign(values.data<float>(), values.data<float>() + values.size());
  }
  replace_node(graph, node, node.op_type, std::move(op), {node.input(0), node.input(1)});
}

void fuse_integer_steps(Graph& graph, Node& node) {
  if (node.as<IntegerProduct>() == nullptr || !node.output()->fact.shape) return;
  auto fused = std::make_shared<IntegerProduct>(*node.as<IntegerProduct>());
  const Dim channels = fused->channels(node.input(1)->fact.shape.value());
  std::vector<Edge*> inputs = node.inputs();
  Node* last = &node;
  // What the next node combines the result with, channel by channel.
  const auto operand_of_next = [&](BinaryKind kind) -> Edge* {
    const Node* user = if_binary(last->output()->sole_user(), kind);
    Edge* operand = user != nullptr ? other_input(*user, last->output()) : nullptr;
    const bool fits = operand != nullptr && operand != last->output() && operand->fact.type == fused->result &&
                      is_by_channel(*operand, channels, node.output()->fact.shape->size());
    return fits ? operand : nullptr;
  };

  if (const Edge* bias = operand_of_next(BinaryKind::Add);
      bias != nullptr && bias->is_constant() && channels.is_constant()) {
    const Tensor values = bias->fact.constant->load();
    for (int64_t c = 0; c < channels.value(); ++c)
      fused->integer_bias.push_back(values.data<int32_t>()[c % values.size()]);
    last = last->output()->sole_user();
  }
  Node* cast = last->output()->sole_user();
  if (cast != nullptr && cast->as<Cast>() != nullptr && cast->output()->fact.is_float_tensor()) {
    fused->result = DataType::Float32;
    last = cast;
    if (Edge* factor = operand_of_next(BinaryKind::Mul)) {
      inputs.push_back(factor);
      last = last->output()->sole_user();
    }
  }
  if (last != &node) replace_node(graph, *last, node.op_type, std::move(fused), std::move(inputs))->name = node.name;
}

}  // namespace

IntegerProductParts as_integer_product(const Node& node) {
  const auto* conv = node.as<ConvInteger>();
  if ((conv == nullptr && node.as<MatMulInteger>() == nullptr) || !node.output()->fact.shape) return {};
  const std::optional<Dims>& weights = node.input(1)->fact.shape;
  if (!weights || weights->size() < 2 || (conv != nullptr && weights->size() > 5)) return {};
  auto op = std::make_shared<IntegerProduct>();
  if (conv != nullptr) op->conv = conv->conv;
  if (node.input(2) != nullptr && !is_by_channel(*node.input(2), 1, 1)) return {};
  if (node.input(3) != nullptr && !is_by_channel(*node.input(3), op->channels(*weights), weights->size())) return {};
  return {op, {node.input(0), node.input(1), nullptr, node.input(2), node.input(3)}};
}

void make_quantized_products(Graph& graph, bool fuse) {
  rewrite_nodes(graph, [&graph](Node& node) {
    if (const auto* format = node.as<MatMulNBits>()) return make_block_dense(graph, node, *format);
    if (node.as<MatMulInteger>() == nullptr) return;
    IntegerProductParts parts = as_integer_product(node);
    if (parts.op != nullptr) replace_node(graph, node, node.op_type, std::move(parts.op), std::move(parts.inputs));
  });
  if (fuse) rewrite_nodes(graph, [&graph](Node& node) { fuse_integer_steps(graph, node); });
}

}  // namespace turnout::cpu
