#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "kernels/gemm.h"

namespace turnout {

/// Winograd's F(outputs, taps) along one axis. It evaluates at 0, then at plus and minus each root, then at infinity.
struct WinogradAxis {
  constexpr int points() const { return outputs + taps - 1; }
  constexpr int roots() const { return (points() - 1) / 2; }
  /// For six points these have about half the error of the textbook's 1 and 2.
  constexpr double root(int index) const {
    if (roots() == 2) return index == 0 ? std::numbers::sqrt2 / 2 : std::numbers::sqrt2;
    return index == 0 ? 1 : index == 1 ? 0.5 : 2;
  }

  int outputs = 1;
  int taps = 1;
};

struct WinogradForm {
  constexpr int points() const { return down.points() * across.points(); }

  WinogradAxis down;
  WinogradAxis across;
};

enum WinogradKind : uint8_t { kSmallSquare, kLargeSquare, kShortLine, kLongLine };

inline constexpr std::array<WinogradForm, 4> kWinogradForms = {
    {{{2, 3}, {2, 3}}, {{4, 3}, {4, 3}}, {{}, {4, 3}}, {{}, {4, 5}}}};
inline constexpr int kMaxWinogradPoints = 36;

/// One tile of the input, on its way to the points.
struct WinogradInput {
  /// Row by row. Those in the padding point to zeros.
  const float* const* pixels;
  /// At least a vector's.
  int64_t channels;
  /// For each channel, the weight of its squares in the tile's energy.
  const float* gains;
  /// Pixels of the tile, of which each window holds at least one.
  std::array<const float*, 4> witnesses;
  float* target;
  int64_t point_stride;
};

/// Sums of squares. The method spreads the rounding error of all the tile over each of its outputs, which is harmless
/// only if no window is far weaker than the tile.
struct TileEnergy {
  float whole;
  float weakest_witness;
};

/// One tile of the output: clamp(transformed sums + bias + residual).
struct WinogradOutput {
  /// Padded to whole vectors, as is the optional bias.
  const float* sums;
  int64_t point_stride;
  int64_t channels;
  const float* bias;
  /// Optional, and laid out like the target.
  const float* residual;
  Clamp clamp;
  float* target;
  int64_t row_stride;
  int64_t pixel_stride;
  /// How much of the tile lies inside the output.
  int64_t rows;
  int64_t pixels;
};

}  // namespace turnout
