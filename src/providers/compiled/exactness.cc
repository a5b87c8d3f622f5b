#include "providers/compiled/exactness.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/common/convert.h"
#include "ops/nn/normalization.h"
#include "passes/exactness.h"
#include "passes/match.h"
#include "providers/compiled/claims.h"

namespace turnout::compiled {
namespace {

template <typename Test>
bool is_constant_with_all(const Edge* edge, const Test& test) {
  return edge->is_constant() &&
         std::ranges::all_of(converted<float>(edge->fact.constant->load()).values<float>(), test);
}

bool is_exact_factor(const Edge* edge) { return is_constant_with_all(edge, is_positive_power_of_two); }

bool combines_with_constant(const Node* node) {
  return is_listed("Add Sub Mul Div", node->op_type) && std::ranges::any_of(node->inputs(), &Edge::is_constant);
}

bool has_large_constant(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Edge* edge) {
    return edge->is_constant() &&
           !is_constant_with_all(edge, [](float value) { return std::abs(value) <= kMaxFoldedBias; });
  });
}

bool has_large_mean(const Node& node, const BatchNormalization& op) {
  if (!node.input(3)->is_constant() || !node.input(4)->is_constant()) return true;
  const Tensor means = converted<double>(node.input(3)->fact.constant->load());
  const Tensor variances = converted<double>(node.input(4)->fact.constant->load());
  for (int64_t c = 0; c < std::min(means.size(), variances.size()); ++c) {
    if (std::abs(means.data<double>()[c]) > kMaxFoldedBias * std::sqrt(variances.data<double>()[c] + op.epsilon))
      return true;
  }
  return false;
}

/// A root of a sum with a constant, as in a normalisation: its epsilon keeps it positive.
bool is_guarded_root(const Node* node) {
  const Node* sum = node != nullptr && node->op_type == "Sqrt" ? node->input(0)->producer() : nullptr;
  return sum != nullptr && sum->op_type == "Add" && combines_with_constant(sum);
}

bool may_make_nan(const Node& node) {
  if (node.op_type == "Div") return !node.input(1)->is_constant() && !is_guarded_root(node.input(1)->producer());
  if (node.op_type == "Pow") return std::fmod(scalar_beside(node.input(1), node.input(0)).value_or(0.5F), 1.0F) != 0;
  return is_listed("Acos Acosh Asin Atanh Log Sqrt", node.op_type) && !is_guarded_root(&node);
}

}  // namespace

ExactnessGuard::ExactnessGuard(const Graph& graph, const SupportedOps& supported_ops)
    : supported_ops_(supported_ops),
      sensitive_(rounding_sensitive_values(graph)),
      visible_(graph.outputs().begin(), graph.outputs().end()) {
  const std::vector<Node*> order = graph.nodes();
  for (const Node* node : order) {
    if (node->output() != nullptr && (may_make_nan(*node) || (passes_last_bits_on(*node) && may_read_nan(*node))))
      outside_domain_.insert(node->output());
  }
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const Node& node = **next;
    if (passes_last_bits_on(node) && !is_listed("Add Sub Sum", node.op_type) &&
        std::ranges::any_of(node.outputs(), [this](const Edge* output) { return visible_.contains(output); })) {
      visible_.insert(node.inputs().begin(), node.inputs().end());
      visible_.erase(nullptr);
    }
  }
}

bool ExactnessGuard::may_read_nan(const Node& node) const {
  return std::ranges::any_of(node.inputs(), [this](const Edge* input) { return outside_domain_.contains(input); });
}

std::string ExactnessGuard::objection_to(const Node& node) const {
  if (may_read_nan(node) && is_listed(supported_ops_.dropping_nan, node.op_type))
    return fmt::format("its {} would lose a NaN, which the node before can give", node.op_type);
  const Edge* result = node.output();
  if (result == nullptr || !is_floating(result->fact.type)) return {};
  const std::string& type = node.op_type;
  const bool is_sensitive = sensitive_.contains(result);
  const bool shows = is_sensitive || visible_.contains(result);

  if (shows && is_listed(supported_ops_.approximated, type))
    return fmt::format("it approximates {}, and here the error would show", type);
  if ((shows && type == "Div" && !is_exact_factor(node.input(1))) ||
      (is_sensitive &&
       is_listed("GroupNormalization InstanceNormalization LayerNormalization Mean RMSNormalization", type))) {
    return "it divides by a reciprocal, and here an exact quotient must stay exact";
  }
  if (const auto* op = node.as<BatchNormalization>(); op != nullptr && (is_sensitive || has_large_mean(node, *op)))
    return "it folds the mean into a bias, which here would lose digits";
  const bool is_offset = is_listed("Add Sub", type) && combines_with_constant(&node) &&
                         std::ranges::any_of(result->users(), combines_with_constant);
  if ((is_offset && (is_sensitive || has_large_constant(node))) ||
      (is_sensitive && type == "Mul" && std::ranges::none_of(node.inputs(), is_exact_factor))) {
    return "it merges this arithmetic with its neighbours', which here would change the result";
  }
  const auto widens = [](const Node* user) { return user->op_type == "Cast"; };
  if (type == "Cast" && result->fact.type == DataType::Float16 && node.input(0)->fact.type == DataType::Float32 &&
      (is_sensitive || std::ranges::any_of(result->users(), widens))) {
    return "it skips the rounding to float16";
  }
  return {};
}

}  // namespace turnout::compiled
