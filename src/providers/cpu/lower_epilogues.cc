#include <algorithm>
#include <cmath>

#include "passes/exactness.h"
#include "passes/lowering/epilogue.h"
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

bool absorb_offsets(const std::vector<float>& offsets, float sign, Epilogue& epilogue) {
  std::vector<float> bias = epilogue.bias;
  bias.resize(offsets.size(), 0.0F);
  for (size_t c = 0; c < bias.size(); ++c) {
    if (std::max(std::abs(bias[c]), std::abs(offsets[c])) > kMaxFoldedBias) return false;
    bias[c] += sign * offsets[c];
  }
  epilogue.bias = std::move(bias);
  return true;
}

bool absorb_factors(const std::vector<float>& factors, Epilogue& epilogue) {
  std::vector<float> scale = epilogue.scale;
  std::vector<float> bias = epilogue.bias;
  scale.resize(factors.size(), 1.0F);
  for (size_t c = 0; c < scale.size(); ++c) {
    scale[c] *= factors[c];
    // A huge factor could overflow single weights where it does not overflow their sum.
    if (!(std::abs(scale[c]) < 1e15F)) return false;
    if (!bias.empty() && std::abs(bias[c] *= factors[c]) > kMaxFoldedBias) return false;
  }
  epilogue.scale = std::move(scale);
  epilogue.bias = std::move(bias);
  return true;
}

bool absorb_affine(Node& user, const Edge& result, int64_t channels, FunctionRef<bool()> is_exact,
                   WeightedOperator& op) {
  Epilogue& epilogue = op.epilogue;
  if (user.as<Binary>() == nullptr || user.inputs().size() != 2) return false;
  const BinaryKind kind = user.as<Binary>()->kind;
  const bool commutes = kind == BinaryKind::Add || kind == BinaryKind::Mul;
  if (!commutes && ((kind != BinaryKind::Sub && kind != BinaryKind::Div) || user.input(0) != &result)) return false;
  std::optional<std::vector<float>> values = per_channel(*other_input(user, &result), result.fact, channels);
  if (!values) return false;
  if (kind == BinaryKind::Add || kind == BinaryKind::Sub) {
    // A first bias is part of the product, as Gemm's and Conv's own are.
    return (epilogue.bias.empty() || !is_exact()) &&
           absorb_offsets(*values, kind == BinaryKind::Add ? 1 : -1, epilogue);
  }
  if (!op.can_scale_weights()) return false;
  // 41 times the reciprocal of 41 is less than 1.
  if (!std::ranges::all_of(*values, is_positive_power_of_two) && (kind == BinaryKind::Div || is_exact())) return false;
  for (float& value : *values) value = kind == BinaryKind::Div ? 1 / value : value;
  return absorb_factors(*values, epilogue);
}

/// Unless it plainly has another shape. Binding decides the rest.
bool may_be_residual(const Dims& addend, const Dims& result) {
  return std::ranges::equal(addend, result, [](const Dim& a, const Dim& b) { return (a == 1) == (b == 1); });
}

void fuse_register_epilogue(Graph& graph, Node& node, bool is_sensitive) {
  const auto* op = node.as<WeightedOperator>();
  if (op == nullptr || !node.output()->fact.is_float_tensor()) return;
  if (node.input(WeightedOperator::kResidual) != nullptr || op->epilogue.clamp.is_active()) return;
  const std::shared_ptr<WeightedOperator> fused = op->copy();
  fused->is_rounding_sensitive = is_sensitive;
  const Dim channels = op->channels(node.input(1)->fact.shape.value());
  EpilogueMatcher match(node);
  // Sums that are exact must stay so. Finding out reads the weights, so it waits until it matters.
  std::optional<bool> exactness;
  const auto is_exact = [&] { return exactness ? *exactness : exactness.emplace(may_sum_exactly(*node.input(1))); };
  // The float kernels start their sums from the bias, which rounds them otherwise than a later Add does.
  const bool takes_constants = channels.is_constant() && channels != 0 && !is_sensitive;
  const auto absorbs = [&](Node& user) {
    return absorb_affine(user, match.result(), channels.value(), is_exact, *fused);
  };
  while (takes_constants && match.take(absorbs)) {
  }
  std::vector<Edge*> inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), WeightedOperator::kResidual + 1));
  inputs[WeightedOperator::kResidual] =
      match.take_addend([](const Dims& a, const Dims& b) { return may_be_residual(a, b); });
  if (const std::optional<ClampBounds> clamp = match.take_clamp()) fused->epilogue.clamp = {clamp->low, clamp->high};
  if (!match.is_empty() || is_sensitive) match.replace(graph, fused, std::move(inputs));
}

void fuse_activation(Graph& graph, Node& node) {
  const auto* op = node.as<WeightedOperator>();
  Node* user = op != nullptr ? node.output()->sole_user() : nullptr;
  if (user == nullptr || user->as<ElementChain>() == nullptr || !op->epilogue.activation.empty()) return;
  const std::shared_ptr<WeightedOperator> fused = op->copy();
  fused->epilogue.activation = user->as<ElementChain>()->program;
  std::vector<Edge*> inputs = node.inputs();
  if (user->inputs().size() != 1) {
    // A gated layer has two products of one input.
    Edge* gate = other_input(*user, node.output());
    const bool is_twin = produced_by<WeightedOperator>(gate) != nullptr && gate->producer()->input(0) == node.input(0);
    if (user->inputs().size() != 2 || !is_twin || !op->takes_gate() ||
        node.input(WeightedOperator::kResidual) != nullptr || !gate->fact.shape ||
        gate->fact.shape != node.output()->fact.shape)
      return;
    fused->epilogue.gate_comes_first = user->input(0) == gate;
    inputs.resize(WeightedOperator::kGate);
    inputs.push_back(gate);
  }
  replace_node(graph, *user, node.op_type, fused, std::move(inputs))->name = node.name;
}

}  // namespace

void fuse_register_epilogues(Graph& graph) {
  const auto sensitive = rounding_sensitive_values(graph);
  rewrite_nodes(graph, [&](Node& node) { fuse_register_epilogue(graph, node, sensitive.contains(node.output())); });
}

void fuse_activations(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { fuse_activation(graph, node); });
}

}  // namespace turnout::cpu
