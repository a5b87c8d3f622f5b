#include "ops/experts/mixture_of_experts.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/registry.h"
#include "tensor/narrow_types.h"

namespace turnout {
namespace {

Tensor elements_as_floats(const Tensor& tensor, int64_t first, int64_t count) {
  const std::byte* start = tensor.data<std::byte>() + first * element_size(tensor.type());
  return converted<float>(Tensor::borrow(tensor.type(), {count}, start));
}

/// The weights of one column of one expert.
Tensor column_weights(const MixtureOfExperts& op, size_t index, MixtureOfExperts::LayerShape shape,
                      const Operands& operands, int64_t expert, int64_t column) {
  const MixtureOfExperts::Layer& layer = op.layers[index];
  const int64_t row = expert * shape.columns + column;
  if (layer.bits == 0) return elements_as_floats(operands.input(layer.weights), row * shape.depth, shape.depth);
  const int64_t blocks = op.blocks(shape.depth);
  const Tensor scales = elements_as_floats(operands.input(layer.scales), row * blocks, blocks);
  const uint8_t* codes = operands.input(layer.weights).data<uint8_t>() + row * (shape.depth * layer.bits / 8);
  Tensor weights(DataType::Float32, {shape.depth});
  for (int64_t k = 0; k < shape.depth; ++k) {
    const int64_t block = op.block_size != 0 ? k / op.block_size : 0;
    const int zero = op.zero_point(index, shape, operands.optional_input(layer.zero_points), expert, column, block);
    weights.data<float>()[k] = static_cast<float>(bit_field(codes, k, layer.bits) - zero) * scales.data<float>()[block];
  }
  return weights;
}

/// Rows of `x` through one layer of one expert.
std::vector<float> apply_layer(const MixtureOfExperts& op, size_t index, const Operands& operands, int64_t expert,
                               const std::vector<float>& x) {
  const auto shape = op.layer_shape(index, operands.input(MixtureOfExperts::kX).shape().back(),
                                    operands.input(op.layers[MixtureOfExperts::kFc2].weights).shape());
  const Tensor* biases = operands.optional_input(op.layers[index].bias);
  const Tensor bias = biases != nullptr ? elements_as_floats(*biases, expert * shape.columns, shape.columns) : Tensor();
  const int64_t rows = std::ssize(x) / shape.depth;
  std::vector<float> y(rows * shape.columns);
  for (int64_t column = 0; column < shape.columns; ++column) {
    const Tensor weights = column_weights(op, index, shape, operands, expert, column);
    for (int64_t row = 0; row < rows; ++row) {
      double sum = biases != nullptr ? bias.data<float>()[column] : 0;
      for (int64_t k = 0; k < shape.depth; ++k)
        sum += static_cast<double>(x[row * shape.depth + k]) * weights.data<float>()[k];
      y[row * shape.columns + column] = static_cast<float>(sum);
    }
  }
  return y;
}

constexpr OperatorRow kMixtureOperators[] = {
    in_domain(kMicrosoftDomain, {"MoE", 1, {3, 8}, 1, make<MixtureOfExperts, false>}),
    in_domain(kMicrosoftDomain, {"QMoE", 1, {3, 21}, 1, make<MixtureOfExperts, true>}),
};

}  // namespace

OperatorTable mixture_of_experts_operators() { return kMixtureOperators; }

MixtureOfExperts::MixtureOfExperts(NodeReader& node, bool is_quantized)
    : layers{{2, 3}, {4, 5}, {6, 7}},
      activation(node.choice<Activation>("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"})),
      top_k(node.integer("k", 1)),
      alpha(node.real("activation_alpha", 1)),
      beta(node.real("activation_beta", 0)),
      limit(node.real("swiglu_limit", std::numeric_limits<float>::infinity())),
      normalizes(node.flag("normalize_routing_weights")) {
  if (is_quantized) read_quantization(node);
  require(top_k > 0, ErrorCode::InvalidGraph, "k must be positive, but is {}", top_k);
  require(node.has_input(layers[kFc2].weights), ErrorCode::InvalidGraph, "fc2_experts_weights is left out");
  const bool has_fc3 = node.has_input(layers[kFc3].weights);
  require(has_fc3 || !node.has_input(layers[kFc3].bias), ErrorCode::InvalidGraph, "fc3 has a bias, but no weights");
  if (has_fc3) gating = Gating::Separate;
  if (activation == Activation::SwiGlu) {
    const int64_t fusion = node.integer("swiglu_fusion", 0);
    require(has_fc3 ? fusion == 0 : fusion == 1 || fusion == 2, ErrorCode::InvalidGraph,
            "swiglu needs either fc3 or a swiglu_fusion of 1 or 2");
    if (!has_fc3) gating = fusion == 1 ? Gating::Interleaved : Gating::Concatenated;
    require(limit >= 0, ErrorCode::InvalidGraph, "swiglu_limit may not be negative, but is {}", limit);
  }
  // onnxruntime's CPU kernels ignore the sparse mixer. A model with fc3 was made for a GPU's, which do not.
  require(!has_fc3 || !node.flag("use_sparse_mixer"), ErrorCode::NotImplemented, "use_sparse_mixer is not supported");
  require(!node.flag("swiglu_limit_after_activation"), ErrorCode::NotImplemented,
          "swiglu_limit_after_activation is not supported");
}

void MixtureOfExperts::read_quantization(const NodeReader& node) {
  if (node.has("quant_type")) {
    require(node.text("quant_type") == "int", ErrorCode::NotImplemented, "the quant_type '{}' is not supported",
            node.text("quant_type"));
  }
  require(node.integer("weights_prepacked", -1) != 1, ErrorCode::NotImplemented,
          "weights that are packed for one of onnxruntime's providers are not supported");
  for (const size_t i : {kFc1, kFc2, kFc3}) {
    const int64_t bits =
        node.integer(fmt::format("fc{}_expert_weight_bits", i + 1), node.integer("expert_weight_bits", 4));
    require((bits >= 2 && bits <= 4) || bits == 8, ErrorCode::InvalidGraph,
            "the weights must have 2, 3, 4 or 8 bits, but have {}", bits);
    layers[i] = {.weights = 2 + 3 * i,
                 .bias = 4 + 3 * i,
                 .scales = 3 + 3 * i,
                 .zero_points = 11 + i,
                 .bits = static_cast<int>(bits)};
    require(node.has_input(layers[i].scales) == node.has_input(layers[i].weights), ErrorCode::InvalidGraph,
            "fc{} needs both weights and scales", i + 1);
  }
  block_size = std::max<int64_t>(0, node.integer("block_size", 0));
  require(block_size == 0 || (block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size))),
          ErrorCode::InvalidGraph, "block_size must be a power of two from 16 on, but is {}", block_size);
  may_round_x = block_size != 0 && node.integer("accuracy_level", 0) == 4;
  // onnxruntime's CPU kernel takes the softmax of the chosen logits alone, whatever the attribute says.
  normalizes = normalizes || !node.has_input(kRouterWeights);
}

MixtureOfExperts::LayerShape MixtureOfExperts::layer_shape(size_t layer, int64_t hidden_size, const Shape& fc2) const {
  const int64_t stored = checked_multiply(fc2[1], fc2[2]) / hidden_size;
  const int64_t inner_size = layers[kFc2].bits != 0 ? checked_multiply(stored, 8) / layers[kFc2].bits : stored;
  if (layer == kFc2) return {hidden_size, inner_size};
  const bool is_fused = gating == Gating::Interleaved || gating == Gating::Concatenated;
  return {checked_multiply(inner_size, is_fused ? 2 : 1), hidden_size};
}

int64_t MixtureOfExperts::blocks(int64_t depth) const { return block_size != 0 ? divide_up(depth, block_size) : 1; }

int MixtureOfExperts::zero_point(size_t layer, LayerShape shape, const Tensor* packed, int64_t expert, int64_t column,
                                 int64_t block) const {
  const int bits = layers[layer].bits;
  if (packed == nullptr) return 1 << (bits - 1);
  const int64_t row = block_size != 0 ? expert * shape.columns + column : expert;
  return bit_field(packed->data<uint8_t>() + row * packed->shape().back(), block_size != 0 ? block : column, bits);
}

void MixtureOfExperts::require_layer(const Inference& node, size_t index, const Dim& experts, LayerShape shape) const {
  const Layer& layer = layers[index];
  const auto stored = [&layer](int64_t count) {
    return layer.bits != 0 ? divide_up(checked_multiply(count, layer.bits), 8) : count;
  };
  const auto is_whole = [&layer](int64_t count) { return count % 8 * layer.bits % 8 == 0; };
  require(is_whole(shape.depth), ErrorCode::InvalidArgument, "the {} weights of a column of fc{} are no whole bytes",
          shape.depth, index + 1);
  // Older files name the last two axes the other way round, for the same bytes.
  const Dims weights = node.shape_of_rank(layer.weights, 3);
  const bool is_swapped = weights[1] == shape.depth && weights[2] == stored(shape.columns) && is_whole(shape.columns);
  require_shape(node, layer.weights,
                is_swapped ? Dims{experts, weights[1], weights[2]} : Dims{experts, shape.columns, stored(shape.depth)});
  require_shape(node, layer.bias, {experts, shape.columns});
  if (block_size != 0) {
    require_shape(node, layer.scales, {experts, shape.columns, blocks(shape.depth)});
    require_shape(node, layer.zero_points, {experts, shape.columns, stored(blocks(shape.depth))});
  } else {
    require_shape(node, layer.scales, {experts, shape.columns});
    require_shape(node, layer.zero_points, {experts, stored(shape.columns)});
  }
}

void MixtureOfExperts::infer(Inference& node) const {
  for (const Input index : {kX, kLogits, kRouterWeights}) require_type(node, index, Types::Floating);
  for (const Layer& layer : std::span(layers, layer_count())) {
    for (const size_t index : {layer.bias, layer.scales}) require_type(node, index, Types::Floating);
    if (layer.bits == 0) require_type(node, layer.weights, Types::Floating);
    for (const size_t index : {layer.weights, layer.zero_points}) {
      require(layer.bits == 0 || !node.has_input(index) || node.type(index) == DataType::UInt8, ErrorCode::InvalidGraph,
              "input {} must be packed in uint8", index);
    }
  }
  const Dims& x = node.shape(kX);
  require_least_rank(x, 2);
  node.set_shape(0, x);
  const Dims fc2 = node.shape_of_rank(layers[kFc2].weights, 3);
  for (const Input index : {kLogits, kRouterWeights})
    require_shape(node, index, {product(std::span(x).first(x.size() - 1)), fc2[0]});
  const std::optional<Shape> known = to_shape(fc2);
  if (!known || !x.back().is_constant()) return;
  require(top_k <= known->front(), ErrorCode::InvalidArgument, "k is {}, but there are only {} experts", top_k,
          known->front());
  const int64_t hidden_size = x.back().value();
  if (hidden_size == 0 || layer_shape(kFc2, hidden_size, *known).depth == 0) {
    fail(ErrorCode::InvalidArgument, "fc2's weights of shape {} do not fit a hidden size of {}", to_string(*known),
         hidden_size);
  }
  for (size_t i = 0; i < layer_count(); ++i) require_layer(node, i, fc2[0], layer_shape(i, hidden_size, *known));
}

void MixtureOfExperts::route(std::span<const float> logits, const float* given_weights, Route* routes) const {
  // An insertion sort, which NaN cannot lead astray. Of equal logits the last wins, as in onnxruntime.
  int64_t count = 0;
  for (int64_t expert = 0; expert < std::ssize(logits); ++expert) {
    int64_t place = count;
    for (; place > 0 && !(logits[expert] < routes[place - 1].weight); --place) {
      if (place < top_k) routes[place] = routes[place - 1];
    }
    if (place < top_k) routes[place] = {expert, logits[expert]};
    count = std::min(count + 1, top_k);
  }
  const float largest = routes[0].weight;
  float sum = 0;
  for (Route& route : std::span(routes, top_k)) {
    route.weight = given_weights != nullptr ? given_weights[route.expert] : std::exp(route.weight - largest);
    sum += route.weight;
  }
  if (!normalizes) {
    if (given_weights != nullptr) return;
    sum = 0;
    for (const float logit : logits) sum += std::exp(logit - largest);
  }
  for (Route& route : std::span(routes, top_k)) route.weight = sum != 0 ? route.weight / sum : 0;
}

float MixtureOfExperts::activate(float gate, float linear) const {
  const auto swish = [](float x, float slope) { return x / (1 + std::exp(-slope * x)); };
  switch (activation) {
    case Activation::Relu:
      return std::max(gate, 0.0F) * linear;
    case Activation::Gelu: {
      const float inner = std::sqrt(2 / std::numbers::pi_v<float>) * (gate + 0.044715F * gate * gate * gate);
      return gate / 2 * (1 + std::tanh(inner)) * linear;
    }
    case Activation::Silu:
      return swish(gate, 1) * linear;
    case Activation::SwiGlu:
      return swish(std::min(gate, limit), alpha) * (std::clamp(linear, -limit, limit) + beta);
    default:
      return gate * linear;
  }
}

void MixtureOfExperts::evaluate(const Operands& operands) const {
  const Tensor x = converted<float>(operands.input(kX));
  const Tensor logits = converted<float>(operands.input(kLogits));
  const Tensor* given = operands.optional_input(kRouterWeights);
  const Tensor given_weights = given != nullptr ? converted<float>(*given) : Tensor();
  const int64_t tokens = logits.shape()[0];
  const int64_t experts = logits.shape()[1];
  const auto [hidden_size, inner_size] =
      layer_shape(kFc2, x.shape().back(), operands.input(layers[kFc2].weights).shape());

  std::vector<Route> routes(tokens * top_k);
  for (int64_t token = 0; token < tokens; ++token) {
    route({logits.data<float>() + token * experts, static_cast<size_t>(experts)},
          given != nullptr ? given_weights.data<float>() + token * experts : nullptr, &routes[token * top_k]);
  }
  std::vector<std::vector<int64_t>> routes_of(experts);
  for (int64_t i = 0; i < std::ssize(routes); ++i) {
    if (routes[i].counts()) routes_of[routes[i].expert].push_back(i);
  }

  Tensor y = workspace<float>(operands.output());
  std::fill_n(y.data<float>(), y.size(), 0.0F);
  for (int64_t expert = 0; expert < experts; ++expert) {
    if (routes_of[expert].empty()) continue;
    std::vector<float> rows;
    for (const int64_t i : routes_of[expert])
      std::copy_n(x.data<float>() + i / top_k * hidden_size, hidden_size, std::back_inserter(rows));
    const std::vector<float> first = apply_layer(*this, kFc1, operands, expert, rows);
    std::vector<float> inner = gating == Gating::Separate ? apply_layer(*this, kFc3, operands, expert, rows)
                                                          : std::vector(routes_of[expert].size() * inner_size, 1.0F);
    for (int64_t i = 0; i < std::ssize(inner); ++i) {
      const int64_t in_halves = i + i / inner_size * inner_size;
      inner[i] = gating == Gating::Interleaved    ? activate(first[2 * i], first[2 * i + 1])
                 : gating == Gating::Concatenated ? activate(first[in_halves], first[in_halves + inner_size])
                                                  : activate(first[i], inner[i]);
    }
    const std::vector<float> results = apply_layer(*this, kFc2, operands, expert, inner);
    for (int64_t at = 0; const int64_t i : routes_of[expert]) {
      float* target = y.data<float>() + i / top_k * hidden_size;
      for (int64_t k = 0; k < hidden_size; ++k) target[k] += routes[i].weight * results[at++];
    }
  }
  store(y, operands.output());
}

}  // namespace turnout
