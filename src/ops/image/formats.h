#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace turnout::image {

using Bytes = std::span<const uint8_t>;

/// A file of a few bytes could otherwise fill the memory.
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

/// Thrown for a file that is damaged. A sound one of a kind that is lacking is a NotImplemented.
/// libjpeg and libpng ask for error handlers that never return, so this also unwinds through their frames.
struct Damaged {};

inline void require_sound(bool condition) {
  if (!condition) throw Damaged();
}

/// Rows from the top, with red, green and blue for each pixel.
struct Picture {
  /// Black. Throws for sizes that are not positive, or too large.
  Picture(int64_t height, int64_t width);

  uint8_t* pixel(int64_t row, int64_t column) { return &colours[(row * width + column) * 3]; }

  int64_t height;
  int64_t width;
  std::vector<uint8_t> colours;
};

/// These throw Damaged if the file is too short.
Bytes part_of(Bytes file, uint64_t offset, uint64_t size);
uint32_t big_endian(Bytes file, uint64_t offset, size_t size);
uint32_t little_endian(Bytes file, uint64_t offset, size_t size);

/// A sample of 1, 2, 4 or 8 bits, from a row whose bytes fill from their high end.
inline uint32_t packed_sample(Bytes row, int64_t index, int64_t bits) {
  return row[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1U << bits) - 1);
}

Picture decode_bmp(Bytes file);
Picture decode_jpeg(Bytes file);
Picture decode_png(Bytes file);
Picture decode_pnm(Bytes file);
Picture decode_tiff(Bytes file);
Picture decode_webp(Bytes file);

}  // namespace turnout::image
