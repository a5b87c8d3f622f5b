#pragma once

#include <cstdint>
#include <span>

#include "tensor/types.h"

namespace turnout {

/// The floats of 8 bits or fewer, and the integers of 4 or 2. They are stored, moved and converted, but not computed
/// on.
constexpr bool is_narrow(DataType type) { return type >= DataType::Float8E4M3FN && type <= DataType::Float6E3M2; }

constexpr bool is_signed_narrow(DataType type) { return type == DataType::Int4 || type == DataType::Int2; }
constexpr bool is_narrow_integer(DataType type) {
  return is_signed_narrow(type) || type == DataType::UInt4 || type == DataType::UInt2;
}

constexpr bool is_byte_integer(DataType type) { return type == DataType::Int8 || type == DataType::UInt8; }

/// The bits that an element takes in a file. In a Tensor it takes at least a byte.
int element_bits(DataType type);

inline bool is_packed(DataType type) { return is_narrow(type) && element_bits(type) < 8; }

/// Field `index` of a stream of fields of up to 8 bits, which starts at the low end of the first byte.
inline uint8_t bit_field(const uint8_t* stream, int64_t index, int bits) {
  const uint8_t* first = stream + index * bits / 8;
  const auto shift = static_cast<int>(index * bits % 8);
  const unsigned window = shift + bits > 8 ? first[0] | first[1] << 8 : first[0];
  return static_cast<uint8_t>(window >> shift & ((1U << bits) - 1));
}

}  // namespace turnout
