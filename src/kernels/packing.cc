#include <algorithm>

#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packing.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

// Weights are packed straight from the model's file, where they need not be aligned.
HWY_INLINE void copy_one(const float* source, float* target) { std::memcpy(target, source, sizeof(float)); }

HWY_INLINE void transpose_4x4(const float* source, int64_t source_stride, float* target, int64_t target_stride) {
#if HWY_TARGET == HWY_SCALAR
  for (int r = 0; r < 4; ++r) {
    for (int c = 0; c < 4; ++c) copy_one(source + r * source_stride + c, target + c * target_stride + r);
  }
#else
  const hn::Full128<float> four;
  const auto row0 = hn::LoadU(four, source);
  const auto row1 = hn::LoadU(four, source + source_stride);
  const auto row2 = hn::LoadU(four, source + 2 * source_stride);
  const auto row3 = hn::LoadU(four, source + 3 * source_stride);
  const auto even_left = hn::InterleaveLower(four, row0, row2);
  const auto even_right = hn::InterleaveUpper(four, row0, row2);
  const auto odd_left = hn::InterleaveLower(four, row1, row3);
  const auto odd_right = hn::InterleaveUpper(four, row1, row3);
  hn::StoreU(hn::InterleaveLower(four, even_left, odd_left), four, target);
  hn::StoreU(hn::InterleaveUpper(four, even_left, odd_left), four, target + target_stride);
  hn::StoreU(hn::InterleaveLower(four, even_right, odd_right), four, target + 2 * target_stride);
  hn::StoreU(hn::InterleaveUpper(four, even_right, odd_right), four, target + 3 * target_stride);
#endif
}

void transpose(const float* source, int64_t source_stride, int64_t rows, int64_t columns, float* target,
               int64_t target_stride) {
  // Sixteen rows at a time write whole cache lines, and read few enough of them to stay in L1 at any stride.
  constexpr int64_t kBand = 16;
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  for (int64_t band = 0; band < whole_rows; band += kBand) {
    const int64_t band_end = std::min(whole_rows, band + kBand);
    for (int64_t c = 0; c < whole_columns; c += 4) {
      for (int64_t r = band; r < band_end; r += 4) {
        transpose_4x4(source + r * source_stride + c, source_stride, target + c * target_stride + r, target_stride);
      }
    }
  }
  for (int64_t c = whole_columns; c < columns; ++c) {
    for (int64_t r = 0; r < whole_rows; ++r) copy_one(source + r * source_stride + c, target + c * target_stride + r);
  }
  for (int64_t r = whole_rows; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) copy_one(source + r * source_stride + c, target + c * target_stride + r);
  }
}

void pack_panel(StridedMatrix source, int64_t depth, int64_t columns, float* panel) {
  const int64_t width = (columns + kLanes - 1) / kLanes * kLanes;
  if (source.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k) {
      const float* row = source.data + k * source.row_stride;
      for (int64_t c = 0; c < columns; c += kLanes) store(load_up_to(row + c, columns - c), panel + k * width + c);
    }
    return;
  }
  if (width != columns) {
    for (int64_t k = 1; k <= depth; ++k) store(zero(), panel + k * width - kLanes);
  }
  if (source.row_stride == 1) return transpose(source.data, source.column_stride, columns, depth, panel, width);
  for (int64_t c = 0; c < columns; ++c) {
    const float* column = source.data + c * source.column_stride;
    for (int64_t k = 0; k < depth; ++k) copy_one(column + k * source.row_stride, panel + k * width + c);
  }
}

}  // namespace

void add_packing(VectorKernels& kernels) {
  kernels.transpose = transpose;
  kernels.pack_panel = pack_panel;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_packing_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_packing), kernels); }

}  // namespace turnout
#endif
