#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vector_product.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

/// For contiguous rows of B: their weighted sum, over the widest runs of vectors that fit.
template <int kVectors>
void weigh_rows(const float* a, StridedMatrix b, int64_t depth, int64_t columns, float* c, bool adds) {
  for (; columns > (kVectors - 1) * kLanes;
       columns -= kVectors * kLanes, b.data += kVectors * kLanes, c += kVectors * kLanes) {
    Vector sums[kVectors];
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
        adds ? load_up_to(c + v * kLanes, columns - v * kLanes) : zero();
    for (int64_t k = 0; k < depth; ++k) {
      const Vector factor = splat(a[k]);
      const float* row = b.data + k * b.row_stride;
      TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vector x = v + 1 < kVectors ? load(row + v * kLanes) : load_up_to(row + v * kLanes, columns - v * kLanes);
        sums[v] = hn::MulAdd(factor, x, sums[v]);
      }
    }
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) store_up_to(sums[v], c + v * kLanes, columns - v * kLanes);
  }
  if constexpr (kVectors > 1) weigh_rows<kVectors / 2>(a, b, depth, columns, c, adds);
}

/// For contiguous columns of B: several dot products at once, so that each hides the others' latency.
template <int kColumns>
void dot_columns(const float* a, StridedMatrix b, int64_t depth, int64_t columns, float* c) {
  for (; columns >= kColumns; columns -= kColumns, b.data += kColumns * b.column_stride, c += kColumns) {
    Vector sums[kColumns];
    TURNOUT_UNROLL for (Vector& sum : sums) sum = zero();
    for (int64_t k = 0; k < depth; k += kLanes) {
      const Vector factors = load_up_to(a + k, depth - k);
      TURNOUT_UNROLL for (int i = 0; i < kColumns; ++i) sums[i] =
          hn::MulAdd(factors, load_up_to(b.data + i * b.column_stride + k, depth - k), sums[i]);
    }
    TURNOUT_UNROLL for (int i = 0; i < kColumns; ++i) c[i] = sum_of_lanes(sums[i]);
  }
  if constexpr (kColumns > 1) dot_columns<1>(a, b, depth, columns, c);
}

void multiply_vector(const float* a, StridedMatrix b, int64_t depth, int64_t columns, float* c) {
  if (b.row_stride == 1) return dot_columns<4>(a, b, depth, columns, c);
  // Long rows go a few at a time, each from end to end, which the processor's prefetcher can follow.
  const int64_t step = columns > 256 ? 4 : depth;
  weigh_rows<8>(a, b, std::min(step, depth), columns, c, false);
  for (int64_t k = step; k < depth; k += step)
    weigh_rows<8>(a + k, {b.data + k * b.row_stride, b.row_stride, 1}, std::min(step, depth - k), columns, c, true);
}

}  // namespace

void add_vector_product(VectorKernels& kernels) { kernels.multiply_vector = multiply_vector; }

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_vector_product_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_vector_product), kernels); }

}  // namespace turnout
#endif
