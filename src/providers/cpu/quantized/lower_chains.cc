#include "ops/quantized/linear.h"
#include "passes/match.h"
#include "providers/cpu/element_chain.h"
#include "providers/cpu/quantized/byte_chain.h"
#include "providers/cpu/quantized/integer_product.h"
#include "providers/cpu/quantized/lowering.h"

namespace turnout::cpu {
namespace {

bool fuse_into_product(Graph& graph, Node& quantize, ByteScale scale) {
  const Node* product = produced_by<IntegerProduct>(quantize.input(0));
  if (product == nullptr || product->output()->sole_user() == nullptr) return false;
  auto fused = std::make_shared<IntegerProduct>(*product->as<IntegerProduct>());
  if (product->input(WeightedOperator::kResidual) != nullptr || !fused->epilogue.activation.empty()) return false;
  fused->result = quantize.output()->fact.type;
  fused->result_scale = scale;
  replace_node(graph, quantize, product->op_type, std::move(fused), product->inputs())->name = product->name;
  return true;
}

void lower_quantize(Graph& graph, Node& node, ByteScale scale, bool fuse) {
  if (fuse && fuse_into_product(graph, node, scale)) return;
  auto chain = std::make_shared<ByteChain>();
  chain->result_scale = scale;
  std::vector<Edge*> inputs = {node.input(0)};
  const Node* source =
      fuse && node.input(0)->sole_user() != nullptr ? produced_by<ElementChain>(node.input(0)) : nullptr;
  if (source != nullptr) {
    chain->program = source->as<ElementChain>()->program;
    inputs = source->inputs();
  }
  for (Edge*& input : inputs) {
    const Node* dequantize = fuse ? produced_by<DequantizeLinear>(input) : nullptr;
    if (chain->input_scales.emplace_back(byte_scale_of(dequantize))) input = dequantize->input(0);
  }
  replace_node(graph, node, source != nullptr ? source->op_type : node.op_type, std::move(chain), std::move(inputs));
}

}  // namespace

std::optional<ByteScale> byte_scale_of(const Node* node) {
  if (node == nullptr) return std::nullopt;
  const auto* quantize = node->as<QuantizeLinear>();
  if (quantize != nullptr ? quantize->precision.has_value() : node->as<DequantizeLinear>() == nullptr)
    return std::nullopt;
  const Fact& reals = (quantize != nullptr ? node->input(0) : node->output())->fact;
  const Fact& bytes = (quantize != nullptr ? node->output() : node->input(0))->fact;
  const auto single = [](const Edge* edge) {
    return edge != nullptr && edge->fact.static_size() == 1 ? edge->fact.data() : nullptr;
  };
  const Tensor* scale = single(node->input(1));
  const Tensor* zero_point = single(node->input(2));
  if (!reals.is_float_tensor() || !is_byte_integer(bytes.type) || scale == nullptr ||
      scale->type() != DataType::Float32)
    return std::nullopt;
  if (node->input(2) != nullptr && zero_point == nullptr) return std::nullopt;
  return ByteScale{*scale->data<float>(), zero_point_at(zero_point, 0), bytes.type == DataType::Int8};
}

void make_byte_chains(Graph& graph, bool fuse) {
  rewrite_nodes(graph, [&](Node& node) {
    if (node.as<QuantizeLinear>() == nullptr) return;
    if (const std::optional<ByteScale> scale = byte_scale_of(&node)) lower_quantize(graph, node, *scale, fuse);
  });
  rewrite_nodes(graph, [&graph](Node& node) {
    const std::optional<ByteScale> scale = byte_scale_of(&node);
    if (!scale) return;
    auto chain = std::make_shared<ByteChain>();
    chain->input_scales = {scale};
    replace_node(graph, node, node.op_type, std::move(chain), {node.input(0)});
  });
}

}  // namespace turnout::cpu
