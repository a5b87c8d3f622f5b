#include "passes/duplicates.h"

#include <fmt/core.h>

#include "ops/math/cast.h"
#include "ops/math/elementwise.h"

namespace turnout {
namespace {

/// Empty for an operator that is not merged.
std::string describe_operator(const Node& node) {
  if (const auto* binary = node.as<Binary>()) return fmt::format("binary {}", static_cast<int>(binary->kind));
  if (const auto* unary = node.as<Unary>()) {
    return fmt::format("unary {} {} {}", static_cast<int>(unary->kind), unary->alpha, unary->beta);
  }
  if (const auto* cast = node.as<Cast>(); cast != nullptr && !is_narrow(cast->to))
    return fmt::format("cast {}", type_name(cast->to));
  return node.as<Where>() != nullptr ? "where" : "";
}

/// Scalars go by value, since exporters write a new constant for each use.
std::string describe_input(const Edge* edge) {
  const Tensor* value = edge != nullptr ? edge->fact.data() : nullptr;
  if (value == nullptr || value->size() != 1 || value->type() == DataType::String) {
    return fmt::format(" {}", static_cast<const void*>(edge));
  }
  return fmt::format(" {}/{}=", type_name(value->type()), value->shape().size()) +
         std::string(value->data<char>(), value->byte_size());
}

std::string describe_result(const Node& node) {
  const Fact& fact = node.output()->fact;
  if (fact.elements && fact.shape) {
    return fmt::format("{} {} {}", type_name(fact.type), to_string(*fact.shape), to_string(*fact.elements));
  }
  std::string description = describe_operator(node);
  if (description.empty()) return description;
  for (const Edge* input : node.inputs()) description += describe_input(input);
  return description;
}

}  // namespace

void DuplicateMerger::merge(Graph& graph, Node& node) {
  if (node.outputs().size() != 1 || node.output() == nullptr) return;
  std::string description = describe_result(node);
  if (description.empty()) return;
  const auto [earlier, is_new] = results_.try_emplace(std::move(description), node.output());
  if (is_new) return;
  graph.replace_uses(node.output(), earlier->second);
  graph.remove_node(node);
}

}  // namespace turnout
