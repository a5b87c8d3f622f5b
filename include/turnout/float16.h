#pragma once

// The elements of Float16 and BFloat16 tensors. value() is exact, and nearest() rounds ties to even.

#include <bit>
#include <cmath>
#include <cstdint>

namespace turnout {

struct Float16 {
  static Float16 nearest(float value) {
    const auto sign = static_cast<uint16_t>(std::signbit(value) ? 0x8000 : 0);
    const float size = std::fabs(value);
    if (std::isnan(value)) return {static_cast<uint16_t>(sign | 0x7E00)};
    if (size >= 65520.0F) return {static_cast<uint16_t>(sign | 0x7C00)};
    // Floats next to 0.5 are as far apart as the subnormal halves, so the addition does the rounding.
    if (size < 0x1p-14F) return {static_cast<uint16_t>(sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7FF))};
    const uint32_t rebiased = std::bit_cast<uint32_t>(size) - (112U << 23);
    return {static_cast<uint16_t>(sign | ((rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13))};
  }

  float value() const {
    const uint32_t size = bits & 0x7FFFU;
    const float magnitude = size < 0x400 ? static_cast<float>(size) * 0x1p-24F
                                         : std::bit_cast<float>((size << 13) + ((size >= 0x7C00 ? 224U : 112U) << 23));
    return size == bits ? magnitude : -magnitude;
  }

  uint16_t bits;
};

struct BFloat16 {
  static BFloat16 nearest(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if (std::isnan(value)) return {static_cast<uint16_t>((wide >> 16) | 0x40)};
    return {static_cast<uint16_t>((wide + 0x7FFF + ((wide >> 16) & 1)) >> 16)};
  }

  float value() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace turnout
