#pragma once

#include <cstdint>

#include "tensor/narrow_types.h"
#include "tensor/tensor.h"

namespace turnout {

class NodeReader;

/// How a number becomes an 8-bit float.
struct NarrowRounding {
  enum class Mode { Up, Down, Nearest };

  NarrowRounding() = default;
  explicit NarrowRounding(const NodeReader& node);

  /// What is too large becomes the largest number, and not infinity or NaN.
  bool saturate = true;
  /// Only for float8e8m0. The others round to the nearest, and ties to even.
  Mode mode = Mode::Up;
};

float narrow_value(DataType type, uint8_t bits);

/// The elements of a tensor of a narrow type, as floats.
Tensor from_narrow(const Tensor& source);

/// Converts numbers or strings to the target's narrow type. Integers wrap round, and a float that is out of an
/// integer's range becomes 0, as with ml_dtypes.
void to_narrow(const Tensor& source, Tensor& target, NarrowRounding rounding = {});

}  // namespace turnout
