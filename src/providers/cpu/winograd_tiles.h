#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "kernels/winograd.h"
#include "ops/common/window.h"

namespace turnout::cpu {

/// The tiles along one axis. With a dilation, each phase is a convolution of its own, and their tiles alternate.
struct TileAxis {
  /// The strides are in floats. Each piece of the kernel after the first adds tiles at the end, which give no output.
  TileAxis(const WindowAxis& window, WinogradAxis form, int64_t pieces, int64_t input_stride, int64_t output_stride)
      : window(window),
        form(form),
        phases(std::min(window.dilation, window.output)),
        count(phases * (divide_up(divide_up(window.output, window.dilation), form.outputs) + pieces - 1)),
        input_stride(input_stride),
        output_stride(output_stride) {}

  WindowAxis window;
  WinogradAxis form;
  int64_t phases;
  int64_t count;
  int64_t input_stride;
  int64_t output_stride;
};

struct Tiling {
  int64_t tiles() const { return images * down.count * across.count; }

  int64_t images;
  TileAxis down;
  TileAxis across;
  int64_t input_size;
  int64_t output_size;
};

/// Walks through the tiles in order, without a division.
class TileCursor {
 public:
  TileCursor(const Tiling& tiling, int64_t tile)
      : tiling_(tiling),
        image_(tile / tiling.across.count / tiling.down.count),
        down_(tiling.down, tile / tiling.across.count % tiling.down.count),
        across_(tiling.across, tile % tiling.across.count) {}

  void advance() {
    if (across_.advance(tiling_.across) && down_.advance(tiling_.down)) ++image_;
  }

  /// Lists the tile's pixels of `x`, with `zeros` for those that lie outside.
  void find_pixels(const float* x, const float* zeros, const float** pixels) const {
    const TileAxis& down = tiling_.down;
    const TileAxis& across = tiling_.across;
    const int64_t left = across_.first - across.window.pad_begin;
    for (int i = 0; i < down.form.points(); ++i) {
      const int64_t row = down_.first - down.window.pad_begin + i * down.window.dilation;
      const int64_t width = row >= 0 && row < down.window.input && image_ < tiling_.images ? across.window.input : 0;
      const int64_t start = image_ * tiling_.input_size + row * down.input_stride;
      for (int64_t j = 0, column = left; j < across.form.points(); ++j, column += across.window.dilation)
        *pixels++ = column >= 0 && column < width ? x + start + column * across.input_stride : zeros;
    }
  }

  /// Picks pixels from that list so that each window holds one: those round the middle of the tile.
  /// At the end of an axis they move inwards, out of the padding.
  std::array<const float*, 4> witnesses(const float* const* listed) const {
    const WinogradAxis down = tiling_.down.form;
    const WinogradAxis across = tiling_.across.form;
    const auto middle = [](WinogradAxis axis, int64_t outputs) {
      return std::pair(std::min<int64_t>(axis.outputs / 2, outputs), std::min<int64_t>(axis.outputs - 1, outputs));
    };
    const auto [top, bottom] = middle(down, rows());
    const auto [left, right] = middle(across, pixels());
    const auto at = [&](int64_t y, int64_t x) { return listed[y * across.points() + x]; };
    return {at(top, left), at(top, right), at(bottom, left), at(bottom, right)};
  }

  /// Copies the window of one of the tile's outputs, tap after tap.
  void copy_window(const float* x, int64_t channels, int64_t row, int64_t pixel, float* target) const {
    const WindowAxis& down = tiling_.down.window;
    const WindowAxis& across = tiling_.across.window;
    for (int64_t i = 0; i < down.kernel; ++i) {
      const int64_t y = down_.first - down.pad_begin + (row + i) * down.dilation;
      for (int64_t j = 0; j < across.kernel; ++j, target += channels) {
        const int64_t column = across_.first - across.pad_begin + (pixel + j) * across.dilation;
        if (y < 0 || y >= down.input || column < 0 || column >= across.input) {
          std::fill_n(target, channels, 0.0F);
          continue;
        }
        const int64_t start = y * tiling_.down.input_stride + column * tiling_.across.input_stride;
        std::copy_n(x + image_ * tiling_.input_size + start, channels, target);
      }
    }
  }

  /// Where the tile's first output is, and the input of the same position.
  int64_t output_offset() const {
    return image_ * tiling_.output_size + down_.first * tiling_.down.output_stride +
           across_.first * tiling_.across.output_stride;
  }
  int64_t input_offset() const {
    return image_ * tiling_.input_size + down_.first * tiling_.down.input_stride +
           across_.first * tiling_.across.input_stride;
  }
  int64_t rows() const { return down_.outputs(tiling_.down); }
  int64_t pixels() const { return across_.outputs(tiling_.across); }

 private:
  struct Position {
    Position(const TileAxis& axis, int64_t tile)
        : tile(tile),
          phase(tile % axis.phases),
          first(tile / axis.phases * axis.form.outputs * axis.window.dilation + phase) {}

    /// True if it has started over.
    bool advance(const TileAxis& axis) {
      ++first;
      if (++phase == axis.phases) {
        phase = 0;
        first += axis.form.outputs * axis.window.dilation - axis.phases;
      }
      if (++tile != axis.count) return false;
      tile = first = 0;
      return true;
    }

    int64_t outputs(const TileAxis& axis) const {
      const WindowAxis& window = axis.window;
      if (first + (axis.form.outputs - 1) * window.dilation < window.output) return axis.form.outputs;
      return first < window.output ? divide_up(window.output - first, window.dilation) : 0;
    }

    int64_t tile;
    int64_t phase;
    int64_t first;
  };

  const Tiling& tiling_;
  int64_t image_;
  Position down_;
  Position across_;
};

}  // namespace turnout::cpu
