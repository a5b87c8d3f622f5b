#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "ops/image/formats.h"

namespace turnout::image {

Picture decode_bmp(Bytes file) {
  constexpr uint32_t kBitFields = 3;
  const uint64_t header = little_endian(file, 14, 4);
  const bool is_early = header == 12;
  const int64_t width = static_cast<int32_t>(little_endian(file, 18, is_early ? 2 : 4));
  const int64_t height = static_cast<int32_t>(is_early ? little_endian(file, 20, 2) : little_endian(file, 22, 4));
  const int64_t bits = little_endian(file, is_early ? 24 : 28, 2);
  const uint32_t compression = is_early ? 0 : little_endian(file, 30, 4);
  require_sound(width > 0 && (bits == 1 || bits == 4 || bits == 8 || bits == 16 || bits == 24 || bits == 32) &&
                compression <= 6);
  require(compression == 0 || compression == kBitFields, ErrorCode::NotImplemented, "compressed BMP is not supported");
  std::array<uint32_t, 3> masks = {0xFF0000, 0xFF00, 0xFF};
  if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F};
  for (size_t i = 0; i < 3 && compression == kBitFields; ++i) {
    masks[i] = little_endian(file, 54 + 4 * i, 4);
    require_sound(masks[i] != 0);
  }
  const uint64_t stride = round_up(width * bits, 32) / 8;
  const Bytes rows = part_of(file, little_endian(file, 10, 4), stride * std::abs(height));
  Picture picture(std::abs(height), width);
  for (int64_t row = 0; row < picture.height; ++row) {
    const Bytes stored = rows.subspan((height < 0 ? row : height - 1 - row) * stride, stride);
    for (int64_t column = 0; column < width; ++column) {
      const uint64_t colour =
          bits > 8 ? little_endian(stored, column * bits / 8, bits / 8)
                   : little_endian(file,
                                   14 + header + uint64_t{packed_sample(stored, column, bits)} * (is_early ? 3 : 4), 3);
      for (size_t i = 0; i < 3; ++i)
        picture.pixel(row, column)[i] = static_cast<uint8_t>((colour & masks[i]) * 255 / masks[i]);
    }
  }
  return picture;
}

}  // namespace turnout::image
