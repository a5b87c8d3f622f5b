#pragma once

#include <cstdint>

#include "tensor/tensor.h"

namespace turnout {

/// Converts as Cast does, between tensors of one size. Integers wrap round. A float that is out of an integer's range
/// saturates at 32 or 64 bits, and NaN becomes 0.
void convert_elements(const Tensor& source, Tensor& target);

/// The tensor itself if it has that type, else a converted copy.
Tensor converted(const Tensor& tensor, DataType type);

template <typename T>
Tensor converted(const Tensor& tensor) {
  return converted(tensor, kDataTypeOf<T>);
}

/// The first element, as a T.
template <typename T>
T first_value(const Tensor& tensor) {
  return *converted<T>(tensor).template data<T>();
}

/// Where to compute `output` as T: the output itself if it has that type. Hand it to store() afterwards.
template <typename T>
Tensor workspace(const Tensor& output) {
  return output.type() == kDataTypeOf<T> ? output : Tensor(kDataTypeOf<T>, output.shape());
}

inline void store(const Tensor& work, Tensor& output) {
  if (work.type() != output.type()) convert_elements(work, output);
}

/// Calls `body` with a float or a double, whichever holds every value of a floating-point `type`.
template <typename Body>
void with_real_type(DataType type, const Body& body) {
  if (type == DataType::Float64) return body(double{});
  return body(float{});
}

/// Calls `body` with a float, double, int64_t or uint64_t, whichever holds every value of `type`. Arithmetic is
/// compiled for these four only, which keeps the build short.
template <typename Body>
void with_wide_type(DataType type, const Body& body) {
  if (is_floating(type)) return with_real_type(type, body);
  if (type == DataType::UInt64) return body(uint64_t{});
  return body(int64_t{});
}

}  // namespace turnout
