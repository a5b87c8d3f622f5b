#include "ops/common/checks.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace turnout {
namespace {

std::pair<bool, std::string_view> admits(Types allowed, DataType type) {
  switch (allowed) {
    case Types::Floating:
      return {is_floating(type), "floating-point numbers"};
    case Types::Numeric:
      return {is_numeric(type), "numbers"};
    case Types::NumericOrBool:
      return {is_numeric(type) || type == DataType::Bool, "numbers or bool"};
    case Types::Integer:
      return {is_integer(type), "integers"};
    case Types::Index:
      return {type == DataType::Int64 || type == DataType::Int32, "int64 or int32"};
    case Types::Bool:
      break;
  }
  return {type == DataType::Bool, "bool"};
}

const Dims* known_shape(const Inference& node, size_t index) {
  if (!node.has_input(index)) return nullptr;
  const std::optional<Dims>& shape = node.input(index).shape;
  return shape ? &*shape : nullptr;
}

}  // namespace

void require_type(const Inference& node, size_t index, Types allowed) {
  if (!node.has_input(index)) return;
  const auto [admitted, expected] = admits(allowed, node.type(index));
  if (admitted) return;
  fail(ErrorCode::InvalidGraph, "input {} must hold {}, but holds {}", index, expected, type_name(node.type(index)));
}

void require_same_types(const Inference& node, size_t first, size_t last) {
  for (size_t i = first + 1; i < node.input_count() && i <= last; ++i) {
    if (!node.has_input(i) || node.type(i) == node.type(first)) continue;
    fail(ErrorCode::InvalidGraph, "inputs {} and {} must have the same type, but hold {} and {}", first, i,
         type_name(node.type(first)), type_name(node.type(i)));
  }
}

void require_scalar(const Inference& node, size_t index) {
  const Dims* shape = known_shape(node, index);
  if (shape == nullptr || !provably_differ(product(*shape), 1)) return;
  fail(ErrorCode::InvalidArgument, "input {} must have one element, but has shape {}", index, to_string(*shape));
}

void require_shape(const Inference& node, size_t index, const Dims& expected) {
  const Dims* shape = known_shape(node, index);
  if (shape == nullptr) return;
  const auto may_match = [](const Dim& a, const Dim& b) { return !provably_differ(a, b); };
  if (std::equal(shape->begin(), shape->end(), expected.begin(), expected.end(), may_match)) return;
  fail(ErrorCode::InvalidArgument, "input {} must have shape {}, but has shape {}", index, to_string(expected),
       to_string(*shape));
}

void require_broadcasts_to(const Inference& node, size_t index, const Dims& target) {
  const Dims* shape = known_shape(node, index);
  if (shape == nullptr) return;
  const auto may_fit = [](const Dim& size, const Dim& wanted) { return size == 1 || !provably_differ(size, wanted); };
  if (shape->size() <= target.size() && std::equal(shape->rbegin(), shape->rend(), target.rbegin(), may_fit)) return;
  fail(ErrorCode::InvalidArgument, "input {} must broadcast to {}, but has shape {}", index, to_string(target),
       to_string(*shape));
}

void require_least_rank(const Dims& shape, size_t rank) {
  if (shape.size() >= rank) return;
  fail(ErrorCode::InvalidArgument, "expected a rank of at least {}, got shape {}", rank, to_string(shape));
}

std::vector<size_t> normalize_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<size_t> result;
  for (const int64_t written : axes) {
    const size_t axis = normalize_axis(written, rank);
    require(std::find(result.begin(), result.end(), axis) == result.end(), ErrorCode::InvalidArgument,
            "axis {} is listed twice", axis);
    result.push_back(axis);
  }
  return result;
}

std::vector<int64_t> first_axes(size_t count) {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int64_t only_integer(const Tensor& tensor) {
  if (tensor.size() != 1) {
    fail(ErrorCode::InvalidArgument, "expected one element, got shape {}", to_string(tensor.shape()));
  }
  return to_integers(tensor).front();
}

}  // namespace turnout
