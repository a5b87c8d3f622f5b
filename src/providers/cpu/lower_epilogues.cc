#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "providers/cpu/element_chain.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/lowering.h"

namespace turnout::cpu {
namespace {

/// The constant as one finite value for each channel, if it is no more than that beside `result`.
std::optional<std::vector<float>> per_channel(const Edge& constant, const Fact& result, int64_t channels) {
  if (!constant.is_constant()) return std::nullopt;
  const Shape& shape = constant.fact.constant->shape();
  const int64_t size = constant.fact.constant->size();
  const bool fits = size == 1 || (size == channels && shape.back() == channels);
  if (!fits || shape.size() > (result.shape ? result.shape->size() : 1)) return std::nullopt;
  const Tensor tensor = constant.fact.constant->load();
  std::vector<float> values(channels, *tensor.data<float>());
  std::copy_n(tensor.data<float>(), size, values.begin());
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); }) ? std::optional(values)
                                                                                       : std::nullopt;
}

bool absorb_affine(Node& user, const Edge& result, int64_t channels, Epilogue& epilogue) {
  if (user.as<Binary>() == nullptr || user.inputs().size() != 2) return false;
  const BinaryKind kind = user.as<Binary>()->kind;
  const bool commutes = kind == BinaryKind::Add || kind == BinaryKind::Mul;
  if (!commutes && ((kind != BinaryKind::Sub && kind != BinaryKind::Div) || user.input(0) != &result)) return false;
  const std::optional<std::vector<float>> values = per_channel(*other_input(user, &result), result.fact, channels);
  if (!values) return false;
  const bool scales = kind == BinaryKind::Mul || kind == BinaryKind::Div;
  std::vector<float> scale = epilogue.scale;
  std::vector<float> bias = epilogue.bias;
  bias.resize(channels, 0.0F);
  if (scales) scale.resize(channels, 1.0F);
  for (int64_t c = 0; c < channels; ++c) {
    const float value = (*values)[c];
    if (!scales) {
      // Adding a huge number and taking it away again is how graphs round, which one merged bias would undo.
      if (bias[c] != 0 && std::max(std::abs(bias[c]), std::abs(value)) > 1e4F) return false;
      bias[c] += kind == BinaryKind::Add ? value : -value;
      continue;
    }
    scale[c] = kind == BinaryKind::Mul ? scale[c] * value : scale[c] / value;
    bias[c] = kind == BinaryKind::Mul ? bias[c] * value : bias[c] / value;
    // A huge factor could overflow single weights where it does not overflow their sum.
    if (!(std::abs(scale[c]) < 1e15F)) return false;
  }
  epilogue.scale = std::move(scale);
  epilogue.bias = std::move(bias);
  return true;
}

/// What is added to the result, unless it plainly has another shape. Binding decides the rest.
Edge* as_residual(Node& user, const Edge& result) {
  Edge* residual = if_binary(&user, BinaryKind::Add) != nullptr ? other_input(user, &result) : nullptr;
  if (residual == nullptr || residual == &result || !residual->fact.shape || !result.fact.shape) return nullptr;
  const auto may_match = [](const Dim& a, const Dim& b) { return (a == 1) == (b == 1); };
  return std::ranges::equal(*residual->fact.shape, *result.fact.shape, may_match) ? residual : nullptr;
}

void fuse_register_epilogue(Graph& graph, Node& node) {
  const auto* op = node.as<WeightedOperator>();
  if (op == nullptr || !node.output()->fact.is_float_tensor()) return;
  if (node.input(WeightedOperator::kResidual) != nullptr || op->epilogue.clamp.is_active()) return;
  const std::shared_ptr<WeightedOperator> fused = op->copy();
  const Dim channels = op->channels(node.input(1)->fact.shape.value());
  Node* last = &node;
  // Moves on to the next node if `absorb` takes it.
  const auto advance = [&last](const auto& absorb) {
    Node* user = last->output()->sole_user();
    if (user == nullptr || user->output() == nullptr || !user->output()->fact.is_float_tensor() || !absorb(*user))
      return false;
    last = user;
    return true;
  };
  while (channels.is_constant() && channels != 0 &&
         advance([&](Node& user) { return absorb_affine(user, *last->output(), channels.value(), fused->epilogue); })) {
  }
  Edge* residual = nullptr;
  advance([&](Node& user) { return (residual = as_residual(user, *last->output())) != nullptr; });
  advance([&](Node& user) {
    const std::optional<Clamp> clamp = as_clamp(user);
    if (clamp) fused->epilogue.clamp = *clamp;
    return clamp.has_value();
  });
  if (last == &node) return;
  std::vector<Edge*> inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), WeightedOperator::kResidual + 1));
  inputs[WeightedOperator::kResidual] = residual;
  replace_node(graph, *last, node.op_type, fused, std::move(inputs))->name = node.name;
}

void fuse_activation(Graph& graph, Node& node) {
  const auto* op = node.as<WeightedOperator>();
  Node* user = op != nullptr ? node.output()->sole_user() : nullptr;
  if (user == nullptr || user->as<ElementChain>() == nullptr || user->inputs().size() != 1) return;
  const std::shared_ptr<WeightedOperator> fused = op->copy();
  fused->epilogue.activation = user->as<ElementChain>()->program;
  replace_node(graph, *user, node.op_type, fused, node.inputs())->name = node.name;
}

}  // namespace

void fuse_register_epilogues(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_register_epilogue(graph, node); });
}

void fuse_activations(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_activation(graph, node); });
}

}  // namespace turnout::cpu
