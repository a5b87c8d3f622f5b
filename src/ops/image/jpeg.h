#pragma once

#include <array>

#include "ops/image/formats.h"

namespace turnout::image {

/// The coefficients of eight by eight samples, in zigzag order.
using JpegBlock = std::array<int16_t, 64>;

struct JpegComponent {
  uint32_t id = 0;
  /// Its blocks in each unit of an interleaved scan.
  int64_t across = 1;
  int64_t down = 1;
  uint32_t table = 0;
  /// In samples.
  int64_t width = 0;
  int64_t height = 0;
  /// In blocks, rounded up to whole units.
  int64_t stride = 0;
  std::vector<JpegBlock> blocks = {};
};

/// A JPEG with its entropy coding undone.
struct JpegFrame {
  int64_t width = 0;
  int64_t height = 0;
  int64_t most_across = 1;
  int64_t most_down = 1;
  bool is_rgb = false;
  std::vector<JpegComponent> components;
  std::array<std::array<uint16_t, 64>, 4> quantization = {};
};

JpegFrame read_jpeg_frame(Bytes file);

}  // namespace turnout::image
