#pragma once

#include <optional>

#include "graph/dim.h"
#include "tensor/constant.h"

namespace turnout {

/// What is known about a value without running the model.
struct Fact {
  /// Integer tensors of up to this many elements have their contents tracked.
  static constexpr int64_t kMaxTracked = 32;

  static Fact of(DataType type, std::optional<Dims> shape);
  static Fact of(ConstantPtr constant);

  bool is_tensor() const { return !is_sequence && !is_optional && !is_map; }
  bool is_float_tensor() const { return is_tensor() && type == DataType::Float32; }
  bool has_rank(size_t rank) const { return shape && shape->size() == rank; }
  /// The number of elements, if it is a constant.
  std::optional<int64_t> static_size() const;
  /// The elements of a constant, if they are in memory.
  const Tensor* data() const { return constant != nullptr ? constant->resident() : nullptr; }

  /// Of the elements, for a sequence too. Undefined only in a region that cannot run.
  DataType type = DataType::Undefined;
  bool is_sequence = false;
  bool is_optional = false;
  /// A map, or a sequence of them.
  bool is_map = false;
  /// Absent where the rank is unknown, and for anything but a plain tensor.
  std::optional<Dims> shape;
  /// The elements of a small integer or bool tensor that is computed from shapes, in row-major order.
  std::optional<Dims> elements;
  ConstantPtr constant;
};

}  // namespace turnout
