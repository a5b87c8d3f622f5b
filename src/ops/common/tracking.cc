#include "ops/common/tracking.h"

#include <utility>

#include "ops/common/checks.h"

namespace turnout {

std::optional<Dims> tracked_elements(const Fact& fact) {
  if (fact.type != DataType::Int64 && fact.type != DataType::Int32 && fact.type != DataType::Bool) return std::nullopt;
  const Tensor* tensor = fact.data();
  if (tensor != nullptr && tensor->size() <= Fact::kMaxTracked) return to_dims(to_integers(*tensor));
  return fact.elements;
}

std::optional<Dims> tracked_elements(const Fact& fact, const Dims& shape) {
  std::optional<Dims> elements = tracked_elements(fact);
  if (!elements) return std::nullopt;
  const Dim count = product(shape);
  if (!count.is_constant() || count.value() > Fact::kMaxTracked) return std::nullopt;
  if (elements->size() == 1) return Dims(count.value(), elements->front());
  return std::ssize(*elements) == count.value() ? elements : std::nullopt;
}

Fact without_constant(const Fact& fact) {
  Fact result = fact;
  result.elements = tracked_elements(fact);
  result.constant = nullptr;
  return result;
}

void set_view_shape(Inference& node, Dims shape) {
  node.set_shape(0, std::move(shape));
  if (std::optional<Dims> elements = tracked_elements(node.input(0))) node.set_elements(0, std::move(*elements));
}

void track_pairs(Inference& node, const Dims& shape, FunctionRef<std::optional<Dim>(const Dim&, const Dim&)> combine) {
  std::optional<Dims> a = tracked_elements(node.input(0), shape);
  if (!a) return;
  const std::optional<Dims> b = tracked_elements(node.input(1), shape);
  if (!b) return;
  try {
    for (size_t i = 0; i < a->size(); ++i) {
      std::optional<Dim> result = combine((*a)[i], (*b)[i]);
      if (!result || !fits_type(*result, node.type(0))) return;
      (*a)[i] = std::move(*result);
    }
  } catch (const Error&) {
    // A Dim refuses to overflow, but a tensor's elements wrap round: the evaluator decides.
    return;
  }
  node.set_elements(0, std::move(*a));
}

bool fits_type(const Dim& value, DataType type) {
  return type != DataType::Int32 || !value.is_constant() || std::in_range<int32_t>(value.value());
}

std::optional<std::vector<int64_t>> known_integers(const Inference& node, size_t index) {
  require_type(node, index, Types::Index);
  if (const Tensor* tensor = node.data(index)) return to_integers(*tensor);
  if (node.input(index).static_size() == 0) return std::vector<int64_t>();
  const std::optional<Dims>& elements = node.input(index).elements;
  return elements ? to_shape(*elements) : std::nullopt;
}

size_t list_length(const Inference& node, size_t index) {
  const std::optional<int64_t> length = node.input(index).static_size();
  if (!length) Inference::give_up();
  require(*length <= Constant::kSmall, ErrorCode::InvalidArgument,
          "input {} has {} elements, which is too many for a list of sizes or axes", index, *length);
  return *length;
}

Dims listed_sizes(const Inference& node, size_t index) {
  require_type(node, index, Types::Index);
  const size_t length = list_length(node, index);
  std::optional<Dims> sizes = node.elements(index);
  return sizes ? std::move(*sizes) : fresh_dims(length);
}

}  // namespace turnout
