#include "passes/folding.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "ops/math/cast.h"

namespace turnout {
namespace {

std::optional<Tensor> tracked_constant(const Fact& fact) {
  const std::optional<Shape> values = fact.elements ? to_shape(*fact.elements) : std::nullopt;
  const std::optional<Shape> shape = fact.shape ? to_shape(*fact.shape) : std::nullopt;
  if (!values || !shape) return std::nullopt;
  if (fact.type == DataType::Bool) return make_tensor(*shape, std::vector<bool>(values->begin(), values->end()));
  if (fact.type == DataType::Int32) return make_tensor(*shape, std::vector<int32_t>(values->begin(), values->end()));
  return make_tensor(*shape, *values);
}

/// Nothing if a size is not known.
std::optional<int64_t> bytes_of(const std::vector<Edge*>& edges) {
  int64_t bytes = 0;
  for (const Edge* edge : edges) {
    const std::optional<int64_t> size = edge != nullptr ? edge->fact.static_size() : 0;
    if (!size) return std::nullopt;
    if (*size != 0)
      bytes = checked_add(bytes, checked_multiply(*size, static_cast<int64_t>(element_size(edge->fact.type))));
  }
  return bytes;
}

}  // namespace

bool ConstantFolder::fold(Graph& graph, Node& node) {
  const Traits traits = node.op->traits();
  if (traits.is_dynamic || traits.is_random) return false;
  if (node.outputs().size() == 1 && node.output() != nullptr) {
    if (std::optional<Tensor> known = tracked_constant(node.output()->fact)) {
      graph.make_constant(node.output(), std::make_shared<const Constant>(std::move(*known)));
      graph.remove_node(node);
      return true;
    }
  }
  if (!std::all_of(node.inputs().begin(), node.inputs().end(),
                   [](const Edge* input) { return input == nullptr || input->is_constant(); })) {
    return false;
  }
  try {
    return evaluate(graph, node);
  } catch (const Error&) {
    return false;
  }
}

bool ConstantFolder::pays_for_results(const Edge& input) const {
  const auto credit = credits_.find(input.fact.constant.get());
  return credit == credits_.end() || (credit->second == Credit::IfDropped && input.sole_user() != nullptr);
}

bool ConstantFolder::evaluate(Graph& graph, Node& node) {
  const std::optional<int64_t> result_bytes = bytes_of(node.outputs());
  if (!result_bytes) return false;
  if (node.op->traits().is_view && node.output()->fact.shape == node.input(0)->fact.shape) {
    const ConstantPtr same = node.input(0)->fact.constant;
    if (!pays_for_results(*node.input(0))) credits_[same.get()] = Credit::Spent;
    graph.make_constant(node.output(), same);
    graph.remove_node(node);
    return true;
  }
  std::unordered_map<const Constant*, int64_t> payers;
  int64_t growth = *result_bytes;
  for (Edge* input : node.inputs()) {
    if (input != nullptr && pays_for_results(*input))
      payers[input->fact.constant.get()] = bytes_of({input}).value_or(0);
  }
  for (const auto& [constant, bytes] : payers) growth = std::max<int64_t>(0, growth - bytes);
  int64_t widening = widening_allowance_;
  for (const auto& [constant, bytes] : payers) {
    if (!credits_.contains(constant))
      widening += std::max<int64_t>(0, constant->size() * int64_t{sizeof(float)} - bytes);
  }
  const int64_t widened = node.as<Cast>() != nullptr ? std::min(growth, widening) : 0;
  growth -= widened;
  if (growth > allowance_) return false;
  // A weight that is only stored narrow is the model's own as much as any other.
  const bool stays_own = widened != 0 && !credits_.contains(node.input(0)->fact.constant.get());

  if (node.op->traits().is_view && node.input(0)->fact.data() == nullptr) {
    // A table that is tied to an output layer stays in the file.
    const auto view = std::make_shared<const Constant>(
        node.input(0)->fact.constant->with_shape(to_shape(node.output()->fact.shape.value()).value()));
    for (const auto& [constant, bytes] : payers) credits_[constant] = Credit::Spent;
    credits_[view.get()] = Credit::IfDropped;
    graph.make_constant(node.output(), view);
    graph.remove_node(node);
    allowance_ -= growth;
    return true;
  }

  std::vector<Tensor> loaded(node.inputs().size());
  std::vector<const Tensor*> inputs;
  for (const Edge* input : node.inputs()) {
    inputs.push_back(input != nullptr ? &(loaded[inputs.size()] = input->fact.constant->load()) : nullptr);
  }
  std::vector<Fact> facts;
  for (const Edge* output : node.outputs()) facts.push_back(output != nullptr ? output->fact : Fact());
  std::vector<Tensor> results = evaluate_node(node, inputs, facts);
  for (const auto& [constant, bytes] : payers) credits_[constant] = Credit::Spent;
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.output(i) == nullptr) continue;
    const auto result = std::make_shared<const Constant>(std::move(results[i]));
    credits_[result.get()] = Credit::IfDropped;
    if (stays_own) credits_.erase(result.get());
    graph.make_constant(node.output(i), result);
  }
  graph.remove_node(node);
  allowance_ -= growth;
  widening_allowance_ = widening - widened;
  return true;
}

}  // namespace turnout
