#include "ops/vision/taps.h"

#include <cmath>

namespace turnout {

AxisTaps linear_taps(double position, int64_t size) {
  AxisTaps axis;
  const bool is_near = position > -1 && position < static_cast<double>(size);
  if (!is_near || size == 0) return axis;
  const double below = std::floor(position);
  const auto index = static_cast<int64_t>(below);
  if (index >= 0) axis.add(index, 1 - (position - below));
  if (index + 1 < size) axis.add(index + 1, position - below);
  return axis;
}

void Samples::add(std::span<const AxisTaps> axes, std::span<const int64_t> sizes, double weight) {
  const size_t first = taps_.size();
  taps_.push_back({0, weight});
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const size_t before = taps_.size() - first;
    const size_t count = axes[axis].count;
    taps_.resize(first + before * count);
    // From the back, so that each is read before its place is written.
    for (size_t i = count != 0 ? before : 0; i-- > 0;) {
      const PixelTap outer = taps_[first + i];
      for (size_t j = 0; j < count; ++j) {
        const PixelTap& inner = axes[axis].taps[j];
        taps_[first + i * count + j] = {outer.offset * sizes[axis] + inner.offset, outer.weight * inner.weight};
      }
    }
  }
  starts_.push_back(taps_.size());
}

}  // namespace turnout
