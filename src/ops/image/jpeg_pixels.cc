// From coefficients to colours. The standard leaves the rounding open; it is libjpeg's here, since models are trained
// on what that gives.

#include <algorithm>
#include <cmath>

#include "ops/image/jpeg.h"

namespace turnout::image {
namespace {

constexpr std::array<int, 64> zigzag_places() {
  std::array<int, 64> places = {};
  size_t count = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 == 1 ? step : diagonal - step;
      if (row < 8 && diagonal - row < 8) places[count++] = row * 8 + diagonal - row;
    }
  }
  return places;
}

int64_t fixed(double value, int bits) { return std::lround(std::ldexp(value, bits)); }

uint8_t to_level(int64_t value) { return static_cast<uint8_t>(std::clamp<int64_t>(value, 0, 255)); }

/// The inverse cosine transform of eight values, by Loeffler's factorisation with factors of 13 bits.
void inverse_cosines(int64_t* values, int64_t step, int shift) {
  const auto x = [&](int64_t i) { return values[i * step]; };
  const int64_t turned = (x(2) + x(6)) * 4433;
  const int64_t outer = turned + x(2) * 6270;
  const int64_t inner = turned - x(6) * 15137;
  const int64_t sum = (x(0) + x(4)) * 8192;
  const int64_t difference = (x(0) - x(4)) * 8192;
  const int64_t even[] = {sum + outer, difference + inner, difference - inner, sum - outer};
  const int64_t all = (x(1) + x(3) + x(5) + x(7)) * 9633;
  const int64_t of_1_7 = (x(1) + x(7)) * -7373;
  const int64_t of_3_5 = (x(3) + x(5)) * -20995;
  const int64_t of_3_7 = all - (x(3) + x(7)) * 16069;
  const int64_t of_1_5 = all - (x(1) + x(5)) * 3196;
  const int64_t odd[] = {x(1) * 12299 + of_1_7 + of_1_5, x(3) * 25172 + of_3_5 + of_3_7, x(5) * 16819 + of_3_5 + of_1_5,
                         x(7) * 2446 + of_1_7 + of_3_7};
  const int64_t half = int64_t{1} << (shift - 1);
  for (int64_t i = 0; i < 4; ++i) {
    values[i * step] = (even[i] + odd[i] + half) >> shift;
    values[(7 - i) * step] = (even[i] - odd[i] + half) >> shift;
  }
}

class JpegPlane {
 public:
  JpegPlane(const JpegFrame& frame, const JpegComponent& component)
      : frame_(frame), component_(component), samples_(component.blocks.size() * 64) {
    constexpr std::array<int, 64> kPlaces = zigzag_places();
    for (int64_t block = 0; block < std::ssize(component.blocks); ++block) {
      std::array<int64_t, 64> values = {};
      for (size_t i = 0; i < 64; ++i)
        values[kPlaces[i]] = int64_t{component.blocks[block][i]} * frame.quantization[component.table][i];
      for (int64_t column = 0; column < 8; ++column) inverse_cosines(&values[column], 8, 11);
      for (int64_t row = 0; row < 8; ++row) {
        inverse_cosines(&values[row * 8], 1, 18);
        uint8_t* samples =
            &samples_[((block / component.stride * 8 + row) * component.stride + block % component.stride) * 8];
        for (int64_t i = 0; i < 8; ++i) samples[i] = to_level(values[row * 8 + i] + 128);
      }
    }
  }

  /// At a pixel of the picture. A halved axis is interpolated, with the rounding alternating; others are repeated.
  int64_t level(int64_t row, int64_t column) const {
    const bool is_full_width = component_.across == frame_.most_across;
    const bool is_full_height = component_.down == frame_.most_down;
    if (is_full_width && is_full_height) return sample(row, column);
    const bool is_half_width = 2 * component_.across == frame_.most_across && component_.width > 2;
    const bool is_half_height = 2 * component_.down == frame_.most_down;
    const auto neighbour = [](int64_t position) { return position / 2 + position % 2 * 2 - 1; };
    const auto between_rows = [&](int64_t x) { return 3 * sample(row / 2, x) + sample(neighbour(row), x); };
    if (is_half_width && is_half_height)
      return (3 * between_rows(column / 2) + between_rows(neighbour(column)) + 8 - column % 2) >> 4;
    if (is_half_width && is_full_height)
      return (3 * sample(row, column / 2) + sample(row, neighbour(column)) + 1 + column % 2) >> 2;
    if (is_full_width && is_half_height) return (between_rows(column) + 1 + row % 2) >> 2;
    return sample(row * component_.down / frame_.most_down, column * component_.across / frame_.most_across);
  }

 private:
  int64_t sample(int64_t row, int64_t column) const {
    return samples_[std::clamp<int64_t>(row, 0, component_.height - 1) * component_.stride * 8 +
                    std::clamp<int64_t>(column, 0, component_.width - 1)];
  }

  const JpegFrame& frame_;
  const JpegComponent& component_;
  std::vector<uint8_t> samples_;
};

}  // namespace

Picture decode_jpeg(Bytes file) {
  const JpegFrame frame = read_jpeg_frame(file);
  Picture picture(frame.height, frame.width);
  std::vector<JpegPlane> planes;
  planes.reserve(frame.components.size());
  for (const JpegComponent& component : frame.components) planes.emplace_back(frame, component);
  const int64_t shares[3][2] = {
      {0, fixed(1.402, 16)}, {-fixed(0.34414, 16), -fixed(0.71414, 16)}, {fixed(1.772, 16), 0}};
  for (int64_t row = 0; row < frame.height; ++row) {
    for (int64_t column = 0; column < frame.width; ++column) {
      int64_t levels[3] = {0, 128, 128};
      for (size_t i = 0; i < planes.size(); ++i) levels[i] = planes[i].level(row, column);
      for (size_t i = 0; i < 3; ++i) {
        const int64_t tint = (shares[i][0] * (levels[1] - 128) + shares[i][1] * (levels[2] - 128) + 0x8000) >> 16;
        picture.pixel(row, column)[i] = to_level(frame.is_rgb && planes.size() == 3 ? levels[i] : levels[0] + tint);
      }
    }
  }
  return picture;
}

}  // namespace turnout::image
