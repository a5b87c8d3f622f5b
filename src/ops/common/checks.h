#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ops/inference.h"

namespace turnout {

/// The element types that an input may have.
enum class Types { Floating, Numeric, NumericOrBool, Integer, Index, Bool };

/// Throws InvalidGraph for another type. These checks pass an input that is left out.
void require_type(const Inference& node, size_t index, Types allowed);
/// Inputs `first` to `last`, or to the end, must have the type of `first`.
void require_same_types(const Inference& node, size_t first, size_t last = SIZE_MAX);
/// One element, under any rank: exporters write both [] and [1].
void require_scalar(const Inference& node, size_t index);
void require_shape(const Inference& node, size_t index, const Dims& expected);
/// The input must broadcast to `target` without enlarging it.
void require_broadcasts_to(const Inference& node, size_t index, const Dims& target);
void require_least_rank(const Dims& shape, size_t rank);

/// Counts negative axes from the end. Throws InvalidArgument if one is out of range or comes twice.
std::vector<size_t> normalize_axes(std::span<const int64_t> axes, size_t rank);
/// 0, 1, ... count - 1
std::vector<int64_t> first_axes(size_t count);

/// Counts a negative index from the end. Throws InvalidArgument if it is out of range.
inline int64_t normalize_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) [[unlikely]] {
    fail(ErrorCode::InvalidArgument, "the index {} is out of range for an axis of size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

/// The value of a tensor that must have exactly one element, of an integer type or bool.
int64_t only_integer(const Tensor& tensor);

}  // namespace turnout
