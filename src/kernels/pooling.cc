#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pooling.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

template <bool kAverage>
HWY_INLINE void pool_row(const WindowRow row, const float* divisors) {
  const int64_t channels = row.channels;
  const int64_t step = row.dilation * channels;
  for (int64_t pixel = 0; pixel < row.output_width; ++pixel) {
    int64_t first = pixel * row.stride - row.pad_left;
    int64_t last = first + (row.kernel_width - 1) * row.dilation;
    if (first < 0) first += (row.dilation - 1 - first) / row.dilation * row.dilation;
    if (last >= row.input_width) last = row.input_width - 1;
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const int64_t count = channels - channel;
      Vector total = kAverage ? zero() : splat(-kInfinity);
      for (int64_t y = 0; y < row.input_rows; ++y) {
        const float* input = row.input + y * row.input_row_stride + channel;
        for (int64_t at = first * channels; at <= last * channels; at += step) {
          const Vector x = load_up_to(input + at, count);
          total = kAverage ? hn::Add(total, x) : maximum(total, x);
        }
      }
      if constexpr (kAverage) total = hn::Div(total, splat(divisors[pixel]));
      store_up_to(total, row.output + pixel * channels + channel, count);
    }
  }
}

void max_pool_row(const WindowRow& row) { pool_row<false>(row, nullptr); }
void average_pool_row(const WindowRow& row, const float* divisors) { pool_row<true>(row, divisors); }

}  // namespace

void add_pooling(VectorKernels& kernels) {
  kernels.max_pool_row = max_pool_row;
  kernels.average_pool_row = average_pool_row;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_pooling_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_pooling), kernels); }

}  // namespace turnout
#endif
