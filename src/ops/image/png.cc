#include <algorithm>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/dynamic_library.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

std::vector<uint8_t> inflated(const std::vector<uint8_t>& packed, size_t size) {
  static constexpr std::string_view kNames[] = {"libz.so.1"};
  static const DynamicLibrary library(kNames);
  int (*uncompress)(uint8_t*, size_t*, const uint8_t*, size_t) = nullptr;
  require(library.find("uncompress", uncompress), ErrorCode::NotImplemented, "PNG needs zlib, which is not installed");
  std::vector<uint8_t> bytes(size);
  require_sound(uncompress(bytes.data(), &size, packed.data(), packed.size()) == 0 && size == bytes.size());
  return bytes;
}

int predicted(uint8_t filter, int left, int above, int corner) {
  if (filter < 4) return filter == 0 ? 0 : filter == 1 ? left : filter == 2 ? above : (left + above) / 2;
  const auto distance = [&](int value) { return std::abs(left + above - corner - value); };
  if (distance(left) <= distance(above) && distance(left) <= distance(corner)) return left;
  return distance(above) <= distance(corner) ? above : corner;
}

/// `above` is empty for the first row. A pixel has `step` bytes.
void unfilter(uint8_t filter, std::span<uint8_t> row, Bytes above, size_t step) {
  require_sound(filter <= 4);
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] += predicted(filter, i >= step ? row[i - step] : 0, above.empty() ? 0 : above[i],
                        above.empty() || i < step ? 0 : above[i - step]);
  }
}

/// The pixels that one pass of the interlacing holds.
struct Interlacing {
  int64_t rows(const Picture& picture) const {
    return columns(picture) != 0 ? (picture.height - top + row_step - 1) / row_step : 0;
  }
  int64_t columns(const Picture& picture) const { return (picture.width - left + column_step - 1) / column_step; }

  int64_t top;
  int64_t left;
  int64_t row_step;
  int64_t column_step;
};

}  // namespace

Picture decode_png(Bytes file) {
  constexpr uint32_t kPaletteChunk = 0x504C5445;
  constexpr uint32_t kDataChunk = 0x49444154;
  constexpr uint32_t kEndChunk = 0x49454E44;
  constexpr int64_t kChannelsOfKind[] = {1, 0, 3, 1, 2, 0, 4};
  constexpr uint32_t kIndexed = 3;
  const int64_t bits = big_endian(file, 24, 1);
  const uint32_t kind = big_endian(file, 25, 1);
  const int64_t channels = kind < 7 ? kChannelsOfKind[kind] : 0;
  require_sound(channels != 0 && (bits == 8 || (bits == 16 && kind != kIndexed) ||
                                  (channels == 1 && (bits == 1 || bits == 2 || bits == 4))));
  Bytes palette;
  std::vector<uint8_t> packed;
  for (uint64_t position = 8; position < file.size() && big_endian(file, position + 4, 4) != kEndChunk;) {
    const Bytes chunk = part_of(file, position + 8, big_endian(file, position, 4));
    if (big_endian(file, position + 4, 4) == kPaletteChunk) palette = chunk;
    if (big_endian(file, position + 4, 4) == kDataChunk) packed.insert(packed.end(), chunk.begin(), chunk.end());
    position += 12 + chunk.size();
  }
  Picture picture(big_endian(file, 20, 4), big_endian(file, 16, 4));
  std::vector<Interlacing> passes = {{0, 0, 1, 1}};
  if (big_endian(file, 28, 1) != 0)
    passes = {{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4}, {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}};
  const auto stride = [&](const Interlacing& pass) { return divide_up(pass.columns(picture) * channels * bits, 8); };
  size_t size = 0;
  for (const Interlacing& pass : passes) size += pass.rows(picture) * (1 + stride(pass));
  std::vector<uint8_t> rows = inflated(packed, size);

  const auto read_pixel = [&](Bytes row, int64_t column, uint8_t* pixel) {
    for (int64_t i = 0; i < 3; ++i) {
      const int64_t index = column * channels + (channels >= 3 ? i : 0);
      const uint32_t value = bits == 16 ? row[2 * index] : packed_sample(row, index, bits);
      pixel[i] = kind == kIndexed ? big_endian(palette, value * 3 + i, 1)
                 : bits < 8       ? value * 255 / ((1U << bits) - 1)
                                  : value;
    }
  };
  uint8_t* next = rows.data();
  for (const Interlacing& pass : passes) {
    Bytes above;
    for (int64_t y = 0; y < pass.rows(picture); ++y, next += 1 + stride(pass)) {
      const std::span<uint8_t> row(next + 1, stride(pass));
      unfilter(*next, row, above, divide_up(channels * bits, 8));
      above = row;
      for (int64_t x = 0, count = pass.columns(picture); x < count; ++x)
        read_pixel(row, x, picture.pixel(pass.top + y * pass.row_step, pass.left + x * pass.column_step));
    }
  }
  return picture;
}

}  // namespace turnout::image
