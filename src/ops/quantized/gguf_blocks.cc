#include "ops/quantized/gguf_blocks.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "ops/common/narrow.h"

namespace turnout {
namespace {

float half_at(const uint8_t* bytes) {
  const int exponent = bytes[1] >> 2 & 31;
  const int mantissa = (bytes[1] & 3) << 8 | bytes[0];
  float size = std::ldexp(static_cast<float>(exponent != 0 ? mantissa + 1024 : 2 * mantissa), exponent - 25);
  if (exponent == 31) size = mantissa != 0 ? std::nanf("") : std::numeric_limits<float>::infinity();
  return bytes[1] >= 128 ? -size : size;
}

float half_times(const uint8_t* bytes, int level) { return half_at(bytes) * static_cast<float>(level); }

/// Each run of `run` bytes holds its first elements in the low bits of every byte, the next in the bits above, and so
/// on.
int planar(const uint8_t* bytes, int i, int bits, int run) {
  const int planes = 8 / bits;
  return bytes[i / (run * planes) * run + i % run] >> (i / run % planes * bits) & ((1 << bits) - 1);
}

int nibble(const uint8_t* bytes, int i) { return planar(bytes, i, 4, 16); }
int five_bits(const uint8_t* bytes, int i) { return bit_field(bytes, i, 1) << 4 | nibble(bytes + 4, i); }
int signed_byte(const uint8_t* bytes, int i) { return bytes[i] < 128 ? bytes[i] : bytes[i] - 256; }

float nonlinear_level(int code) {
  constexpr float kLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  return kLevels[code];
}

float four_bit_float(int code) { return code == 8 ? 0 : narrow_value(DataType::Float4E2M1, code); }

/// Q4_K and Q5_K: eight parts, each with a scale and a minimum of six bits.
float with_part_scale(const uint8_t* block, int i, int level) {
  const auto six_bits = [part = i / 32, fields = block + 4](int which) {
    if (part < 4) return fields[4 * which + part] & 63;
    return (fields[4 * which + part - 4] >> 6) << 4 | (fields[part + 4] >> 4 * which & 15);
  };
  return half_times(block, six_bits(0)) * static_cast<float>(level) - half_times(block + 2, six_bits(1));
}

float decode_q2_k(const uint8_t* block, int i) {
  return half_times(block + 80, block[i / 16] & 15) * static_cast<float>(planar(block + 16, i, 2, 32)) -
         half_times(block + 82, block[i / 16] >> 4);
}

float decode_q3_k(const uint8_t* block, int i) {
  const int scale = planar(block + 104, i / 16, 2, 4) << 4 | planar(block + 96, i / 16, 4, 8);
  const int level = planar(block, i, 1, 32) << 2 | planar(block + 32, i, 2, 32);
  return half_times(block + 108, scale - 32) * static_cast<float>(level - 4);
}

float decode_q5_k(const uint8_t* block, int i) {
  return with_part_scale(block, i, planar(block + 16, i, 1, 32) << 4 | planar(block + 48, i, 4, 32));
}

float decode_q6_k(const uint8_t* block, int i) {
  const int level = planar(block + 128, i, 2, 32) << 4 | planar(block, i, 4, 64);
  return half_times(block + 208, signed_byte(block + 192, i / 16)) * static_cast<float>(level - 32);
}

float decode_q8_k(const uint8_t* block, int i) {
  float scale = 0;
  std::memcpy(&scale, block, sizeof(scale));
  return scale * static_cast<float>(signed_byte(block + 4, i));
}

float decode_iq4_xs(const uint8_t* block, int i) {
  const int scale = bit_field(block + 2, i / 32, 2) << 4 | bit_field(block + 4, i / 32, 4);
  return half_times(block, scale - 32) * nonlinear_level(nibble(block + 8, i));
}

/// A byte is a fraction whose digits in base 3 are the elements. They lie in runs of 32, 16 and 4 bytes.
float decode_tq1_0(const uint8_t* block, int i) {
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int start = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int place = i - 5 * start;
  int fraction = block[start + place % run];
  for (int digit = 0; digit < place / run; ++digit) fraction = fraction * 3 % 256;
  return half_times(block + 52, fraction * 3 / 256 - 1);
}

float decode_nvfp4(const uint8_t* block, int i) {
  const uint8_t code = block[i / 16];
  // The scale has no sign, and the code that would be NaN means 0 unless the unused bit is set.
  const float scale = code == 127 ? 0 : code == 255 ? 480 : narrow_value(DataType::Float8E4M3FN, code & 127);
  return scale * four_bit_float(planar(block + 4, i, 4, 8));
}

using Block = const uint8_t*;

// clang-format off
constexpr GgufFormat kGgufFormats[] = {
    {"gguf:q1_0", 128, 18, [](Block b, int i) { return half_times(b, 2 * bit_field(b + 2, i, 1) - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int i) { return half_times(b, bit_field(b + 2, i, 2) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int i) { return half_times(b, nibble(b + 2, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](Block b, int i) { return half_times(b, nibble(b + 4, i)) + half_at(b + 2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int i) { return half_times(b, five_bits(b + 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](Block b, int i) { return half_times(b, five_bits(b + 4, i)) + half_at(b + 2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int i) { return half_times(b, signed_byte(b + 2, i)); }},
    {"gguf:q8_1", 32, 36, [](Block b, int i) { return half_times(b, signed_byte(b + 4, i)); }},
    {"gguf:q2_k", 256, 84, decode_q2_k},
    {"gguf:q3_k", 256, 110, decode_q3_k},
    {"gguf:q4_k", 256, 144, [](Block b, int i) { return with_part_scale(b, i, planar(b + 16, i, 4, 32)); }},
    {"gguf:q5_k", 256, 176, decode_q5_k},
    {"gguf:q6_k", 256, 210, decode_q6_k},
    {"gguf:q8_k", 256, 292, decode_q8_k},
    {"gguf:iq4_nl", 32, 18, [](Block b, int i) { return half_at(b) * nonlinear_level(nibble(b + 2, i)); }},
    {"gguf:iq4_xs", 256, 136, decode_iq4_xs},
    {"gguf:tq1_0", 256, 54, decode_tq1_0},
    {"gguf:tq2_0", 256, 66, [](Block b, int i) { return half_times(b + 64, planar(b, i, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, [](Block b, int i) { return std::ldexp(four_bit_float(nibble(b + 1, i)), b[0] - 127); }},
    {"gguf:nvfp4", 64, 36, decode_nvfp4},
    {"gguf:iq1_s", 256, 50, nullptr},
    {"gguf:iq1_m", 256, 56, nullptr},
    {"gguf:iq2_xxs", 256, 66, nullptr},
    {"gguf:iq2_xs", 256, 74, nullptr},
    {"gguf:iq2_s", 256, 82, nullptr},
    {"gguf:iq3_xxs", 256, 98, nullptr},
    {"gguf:iq3_s", 256, 110, nullptr},
};
// clang-format on

}  // namespace

const GgufFormat* find_gguf_format(std::string_view name) {
  for (const GgufFormat& format : kGgufFormats) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

}  // namespace turnout
