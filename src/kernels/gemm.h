#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace turnout {

struct Clamp {
  bool is_active() const { return low != Clamp().low || high != Clamp().high; }

  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

struct StridedMatrix {
  bool has_unit_stride() const { return row_stride == 1 || column_stride == 1; }

  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// A contiguous part of a row of A, counted from the row's start. A plain matrix needs one; the window of a
/// convolution is several.
struct Segment {
  int64_t offset;
  int64_t length;
};

/// One row waits on memory and not on arithmetic, and a core fetches half as much again from four streams as from one.
inline constexpr int kPanelsAtOnce = 4;

/// C = clamp(bias + A * B + addend), for one panel of a packed B. A is read where it lies.
struct PanelProduct {
  const float* a = nullptr;
  /// Row r starts at `a + row_offsets[r]`, or, where that is null, at `a + r * a_stride`.
  const int64_t* row_offsets = nullptr;
  int64_t a_stride = 0;
  std::span<const Segment> segments;
  /// One packed row for each element of the segments.
  const float* panel = nullptr;
  int64_t rows = 0;
  /// At most the panel width.
  int64_t columns = 0;

  float* c = nullptr;
  int64_t c_stride = 0;
  /// Optional, and padded to whole vectors.
  const float* bias = nullptr;
  /// Optional; may be `c`.
  const float* addend = nullptr;
  int64_t addend_stride = 0;
  Clamp clamp;

  /// What the caller will multiply by next. It is fetched into the cache while this product keeps the FMA units busy.
  const float* next_panel = nullptr;
  int64_t next_panel_size = 0;

  /// Unless this is 0, there is one row, and kPanelsAtOnce whole panels that lie this far apart.
  int64_t panel_stride = 0;
};

}  // namespace turnout
