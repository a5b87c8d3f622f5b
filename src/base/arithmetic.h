#pragma once

#include <cstdint>

#include "base/error.h"

namespace turnout {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), ErrorCode::InvalidArgument, "a size overflows: {} + {}", a, b);
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), ErrorCode::InvalidArgument, "a size overflows: {} * {}", a, b);
  return product;
}

/// For a >= 0 and b > 0.
constexpr int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

}  // namespace turnout
