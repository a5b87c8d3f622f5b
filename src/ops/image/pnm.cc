#include <algorithm>

#include "base/arithmetic.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

/// The next decimal number, after any spaces and comments.
int64_t take_number(Bytes file, size_t& position, int most_digits = 9) {
  const auto is_digit = [&] { return position < file.size() && file[position] >= '0' && file[position] <= '9'; };
  for (bool is_comment = false; is_comment || !is_digit(); ++position) {
    const uint32_t byte = big_endian(file, position, 1);
    is_comment = byte == '#' || (is_comment && byte != '\n' && byte != '\r');
    require_sound(is_comment || byte <= ' ');
  }
  int64_t value = 0;
  while (most_digits-- > 0 && is_digit()) value = value * 10 + (file[position++] - '0');
  return value;
}

}  // namespace

Picture decode_pnm(Bytes file) {
  const int64_t kind = int64_t{big_endian(file, 1, 1)} - '1';
  require_sound(kind >= 0 && kind < 6);
  const bool is_text = kind < 3;
  const bool is_bitmap = kind % 3 == 0;
  const int64_t channels = kind % 3 == 2 ? 3 : 1;
  size_t position = 2;
  const int64_t width = take_number(file, position);
  const int64_t height = take_number(file, position);
  const int64_t brightest = is_bitmap ? 1 : take_number(file, position);
  require_sound(brightest > 0 && brightest <= 0xFFFF && width * height / 8 <= std::ssize(file));
  const int64_t bits = is_bitmap ? 1 : brightest > 0xFF ? 16 : 8;
  const int64_t stride = divide_up(width * channels * bits, 8);
  Picture picture(height, width);
  for (int64_t row = 0; row < height; ++row) {
    const Bytes stored = is_text ? Bytes() : part_of(file, position + 1 + row * stride, stride);
    for (int64_t i = 0; i < width * channels; ++i) {
      int64_t value = 0;
      if (is_text) {
        value = take_number(file, position, is_bitmap ? 1 : 9);
      } else {
        value = bits == 16 ? big_endian(stored, 2 * i, 2) : packed_sample(stored, i, bits);
      }
      require_sound(value <= brightest);
      const int64_t level = is_bitmap ? 255 - 255 * value : (value * 255 + brightest / 2) / brightest;
      std::fill_n(picture.pixel(row, 0) + i * (3 / channels), 3 / channels, static_cast<uint8_t>(level));
    }
  }
  return picture;
}

}  // namespace turnout::image
