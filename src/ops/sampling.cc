#include "ops/sampling.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/copy.h"

namespace turnout {
namespace {

/// Where in the input an output lies; nothing if it is to be extrapolated.
template <typename Real>
std::optional<Real> source_position(CoordinateMode mode, const ResizedAxis& axis, int64_t output) {
  constexpr Real kHalf = 0.5;
  const auto x = static_cast<Real>(output);
  const auto scale = static_cast<Real>(axis.scale);
  const auto input = static_cast<Real>(axis.input);
  const auto last_output = static_cast<Real>(axis.output - 1);
  switch (mode) {
    case CoordinateMode::HalfPixel:
      return (x + kHalf) / scale - kHalf;
    case CoordinateMode::HalfPixelSymmetric:
      return input / 2 * (1 - (last_output + 1) / (scale * input)) + (x + kHalf) / scale - kHalf;
    case CoordinateMode::PytorchHalfPixel:
      return axis.output > 1 ? (x + kHalf) / scale - kHalf : 0;
    case CoordinateMode::AlignCorners:
      return axis.output > 1 ? x * (input - 1) / last_output : 0;
    case CoordinateMode::Asymmetric:
      return x / scale;
    case CoordinateMode::TfHalfPixelForNn:
      return (x + kHalf) / scale;
    case CoordinateMode::TfCropAndResize:
      break;
  }
  const auto extent = static_cast<Real>(axis.region_end - axis.region_start) * (input - 1);
  const Real position =
      static_cast<Real>(axis.region_start) * (input - 1) + (axis.output > 1 ? x * extent / last_output : extent / 2);
  return position >= 0 && position <= input - 1 ? std::optional(position) : std::nullopt;
}

double rounded(Rounding rounding, double position, double scale) {
  if (rounding == Rounding::PreferFloor) return std::ceil(position - 0.5);
  if (rounding == Rounding::PreferCeil) return std::floor(position + 0.5);
  const bool up = rounding == Rounding::Ceil || (rounding == Rounding::ByDirection && scale < 1);
  return up ? std::ceil(position) : std::floor(position);
}

/// Keys' cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

}  // namespace

std::vector<int64_t> Sampling::nearest_indices(const ResizedAxis& axis) const {
  std::vector<int64_t> indices(axis.output, kOutside);
  for (int64_t o = 0; o < axis.output; ++o) {
    // In float, as the frameworks compute it: in double a tie could fall to the other side.
    if (const std::optional<float> position = source_position<float>(coordinates, axis, o)) {
      const double nearest = rounded(rounding, *position, axis.scale);
      indices[o] = nearest > 0 ? static_cast<int64_t>(std::min(nearest, static_cast<double>(axis.input - 1))) : 0;
    }
  }
  return indices;
}

TapTable Sampling::taps(const ResizedAxis& axis) const {
  const bool is_cubic = interpolation == Interpolation::Cubic;
  // Against aliasing, the filter widens as the image shrinks.
  const double narrowing = antialias ? std::min(axis.scale, 1.0) : 1;
  const double reach = (is_cubic ? 2 : 1) / narrowing;
  TapTable table = {{0}, {}};
  for (int64_t o = 0; o < axis.output; table.starts.push_back(table.taps.size()), ++o) {
    const std::optional<double> position = source_position<double>(coordinates, axis, o);
    if (!position) continue;
    double total = 0;
    const auto last = static_cast<int64_t>(std::floor(*position + reach));
    for (auto index = static_cast<int64_t>(std::ceil(*position - reach)); index <= last; ++index) {
      const double distance = std::fabs(static_cast<double>(index) - *position) * narrowing;
      const double weight = is_cubic ? cubic_weight(distance, cubic_coefficient) : std::max(1 - distance, 0.0);
      const int64_t inside = std::clamp<int64_t>(index, 0, axis.input - 1);
      if (weight == 0 || (exclude_outside && inside != index)) continue;
      table.taps.push_back({inside, weight});
      total += weight;
    }
    for (size_t t = table.starts.back(); t < table.taps.size(); ++t) table.taps[t].weight /= total;
  }
  return table;
}

}  // namespace turnout
