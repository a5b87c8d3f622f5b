#include "ops/common/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/common/convert.h"
#include "ops/node_reader.h"

namespace turnout {
namespace {

struct SmallFloat {
  enum class Specials {
    None,
    Nan,                ///< All ones but for the sign.
    NanAsNegativeZero,  ///< So there is only one zero.
    InfinityAndNan      ///< As in IEEE 754.
  };

  static SmallFloat of(DataType type) {
    // clang-format off
    switch (type) {
      case DataType::Float8E4M3FN: return {0x80, 3, 7, 0x7E, Specials::Nan};
      case DataType::Float8E4M3FNUZ: return {0x80, 3, 8, 0x7F, Specials::NanAsNegativeZero};
      case DataType::Float8E5M2: return {0x80, 2, 15, 0x7B, Specials::InfinityAndNan};
      case DataType::Float8E5M2FNUZ: return {0x80, 2, 16, 0x7F, Specials::NanAsNegativeZero};
      case DataType::Float6E2M3: return {0x20, 3, 1, 0x1F, Specials::None};
      case DataType::Float6E3M2: return {0x20, 2, 3, 0x1F, Specials::None};
      default: return {0x08, 1, 1, 0x07, Specials::None};
    }
    // clang-format on
  }

  float decode(int bits) const {
    const int code = bits & (sign_bit - 1);
    const int exponent = std::max(code >> mantissa_bits, 1);
    float size =
        std::ldexp(static_cast<float>(code - ((exponent - 1) << mantissa_bits)), exponent - bias - mantissa_bits);
    if (code > largest || (specials == Specials::NanAsNegativeZero && bits == sign_bit)) size = std::nanf("");
    if (code == largest + 1 && specials == Specials::InfinityAndNan) size = std::numeric_limits<float>::infinity();
    return (bits & sign_bit) != 0 ? -size : size;
  }

  int encode(double value, bool saturate) const {
    const int sign = std::signbit(value) ? sign_bit : 0;
    const int nan = specials == Specials::None ? 0 : specials == Specials::NanAsNegativeZero ? sign_bit : sign | 0x7F;
    if (std::isnan(value)) return nan;
    const double size = std::min(std::fabs(value), 1e9);
    const int exponent = std::max(size == 0 ? -bias : std::ilogb(size), 1 - bias);
    // A mantissa that rounds up to the next power of two carries into the exponent.
    const int code = ((exponent + bias - 1) << mantissa_bits) +
                     static_cast<int>(std::nearbyint(std::ldexp(size, mantissa_bits - exponent)));
    if (code == 0 && specials == Specials::NanAsNegativeZero) return 0;
    if (code <= largest || saturate || specials == Specials::None) return sign | std::min(code, largest);
    return specials == Specials::InfinityAndNan ? sign | (largest + 1) : nan;
  }

  int sign_bit;
  int mantissa_bits;
  int bias;
  /// The code of the largest finite number.
  int largest;
  Specials specials;
};

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 0xFF;

int encode_power_of_two(double value, NarrowRounding rounding) {
  using enum NarrowRounding::Mode;
  if (std::isnan(value)) return kPowerNan;
  int exponent = 0;
  const double mantissa = 2 * std::frexp(std::clamp(std::fabs(value), 1e-100, 1e100), &exponent);
  const bool rounds_up = rounding.mode == Up ? mantissa > 1 : rounding.mode == Nearest && mantissa >= 1.5;
  const int code = exponent - (rounds_up ? 0 : 1) + kPowerBias;
  const int nearest = std::clamp(code, 0, kPowerNan - 1);
  return code == nearest || rounding.saturate ? nearest : kPowerNan;
}

}  // namespace

NarrowRounding::NarrowRounding(const NodeReader& node)
    : saturate(node.flag("saturate", true)), mode(node.choice<Mode>("round_mode", {"up", "down", "nearest"})) {}

float narrow_value(DataType type, uint8_t bits) {
  if (type == DataType::Float8E8M0) return bits == kPowerNan ? std::nanf("") : std::ldexp(1.0F, bits - kPowerBias);
  if (!is_narrow_integer(type)) return SmallFloat::of(type).decode(bits);
  const int count = 1 << element_bits(type);
  const int code = bits % count;
  return static_cast<float>(is_signed_narrow(type) && code >= count / 2 ? code - count : code);
}

Tensor from_narrow(const Tensor& source) {
  std::array<float, 256> values;
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = narrow_value(source.type(), bits);
  Tensor result(DataType::Float32, source.shape());
  std::transform(source.data<uint8_t>(), source.data<uint8_t>() + source.size(), result.data<float>(),
                 [&values](uint8_t bits) { return values[bits]; });
  return result;
}

void to_narrow(const Tensor& source, Tensor& target, NarrowRounding rounding) {
  if (source.type() == target.type()) return copy_elements(source, target);
  auto* next = target.data<uint8_t>();
  if (is_narrow_integer(target.type())) {
    const int mask = (1 << element_bits(target.type())) - 1;
    const bool wraps = is_integer(source.type()) || is_narrow_integer(source.type());
    const int low = is_signed_narrow(target.type()) ? -(mask + 1) / 2 : 0;
    const Tensor integers = converted<int64_t>(source);
    for (const int64_t value : integers.values<int64_t>())
      *next++ = wraps || (value >= low && value <= low + mask) ? value & mask : 0;
    return;
  }
  const Tensor reals = converted<double>(source);
  const SmallFloat format = SmallFloat::of(target.type());
  for (const double value : reals.values<double>()) {
    *next++ = target.type() == DataType::Float8E8M0 ? encode_power_of_two(value, rounding)
                                                    : format.encode(value, rounding.saturate);
  }
}

}  // namespace turnout
