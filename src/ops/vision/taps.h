#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace turnout {

/// An element that a sample reads, and its share.
struct PixelTap {
  int64_t offset;
  double weight;
};

/// The taps along one axis. Those that fall outside are left out.
struct AxisTaps {
  void add(int64_t index, double weight) { taps[count++] = {index, weight}; }

  std::array<PixelTap, 4> taps;
  size_t count = 0;
};

/// The two neighbours of a position, with zeros outside the axis.
AxisTaps linear_taps(double position, int64_t size);

/// Samples between the elements of a plane. They are worked out once, and serve every channel.
class Samples {
 public:
  void clear() {
    taps_.clear();
    starts_.resize(1);
  }

  /// Adds a sample with every combination of the axes' taps.
  void add(std::span<const AxisTaps> axes, std::span<const int64_t> sizes, double weight = 1);

  std::span<const PixelTap> taps(int64_t sample) const {
    return std::span(taps_).subspan(starts_[sample], starts_[sample + 1] - starts_[sample]);
  }

  template <typename T>
  T read(int64_t sample, const T* plane) const {
    double sum = 0;
    for (const PixelTap& tap : taps(sample)) sum += tap.weight * static_cast<double>(plane[tap.offset]);
    return static_cast<T>(sum);
  }

 private:
  std::vector<PixelTap> taps_;
  std::vector<size_t> starts_ = {0};
};

}  // namespace turnout
