#include <algorithm>

#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

// Six rows: with AVX2, 12 accumulators, two loads of B and one broadcast fill 15 of the 16 registers; with 32
// registers, 24 and four and one. A narrow panel takes eight rows, so that two FMA units of latency 4 never wait.
constexpr int tile_rows(int vectors) { return vectors * 2 <= kPanelVectors ? 8 : 6; }

constexpr int64_t kCacheLine = 64;

struct Prefetcher {
  const char* next;
  int64_t step;
};

template <int kRows, int kVectors>
HWY_INLINE void finish_tile(const PanelProduct& product, int64_t first_row, Vector (&sums)[kRows][kVectors]) {
  constexpr int kLast = kVectors - 1;
  const int64_t last_count = product.columns - kLast * kLanes;
  if (product.addend != nullptr) {
    const int64_t stride = product.addend_stride;
    const float* addend = product.addend + first_row * stride;
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r, addend += stride) {
      TURNOUT_UNROLL for (int v = 0; v < kLast; ++v) sums[r][v] = hn::Add(sums[r][v], load(addend + v * kLanes));
      sums[r][kLast] = hn::Add(sums[r][kLast], load_up_to(addend + kLast * kLanes, last_count));
    }
  }
  if (product.clamp.is_active()) {
    const Vector low = splat(product.clamp.low);
    const Vector high = splat(product.clamp.high);
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
      TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = clamp(sums[r][v], low, high);
    }
  }
  const int64_t stride = product.c_stride;
  float* c = product.c + first_row * stride;
  TURNOUT_UNROLL for (int r = 0; r < kRows; ++r, c += stride) {
    TURNOUT_UNROLL for (int v = 0; v < kLast; ++v) store(sums[r][v], c + v * kLanes);
    store_up_to(sums[r][kLast], c + kLast * kLanes, last_count);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void multiply_tile(const PanelProduct& product, int64_t first_row, Prefetcher& prefetcher) {
  Vector sums[kRows][kVectors];
  TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.bias != nullptr ? load(product.bias + v * kLanes) : zero();
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
  }
  const float* a[kRows];
  TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
    const int64_t row = first_row + r;
    a[r] = product.a + (product.row_offsets != nullptr ? product.row_offsets[row] : row * product.a_stride);
  }
  if (product.addend != nullptr) {
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
      const float* addend = product.addend + (first_row + r) * product.addend_stride;
      TURNOUT_UNROLL for (int at = 0; at < kVectors * kLanes; at += 16) __builtin_prefetch(addend + at);
    }
  }

  const float* b = product.panel;
  const char* ahead = prefetcher.next;
  const int64_t step = prefetcher.step;
  for (const Segment& segment : product.segments) {
    const int64_t end = segment.offset + segment.length;
    for (int64_t k = segment.offset; k != end; ++k, b += kVectors * kLanes, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      Vector weights[kVectors];
      TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = load(b + v * kLanes);
      TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector factor = splat(a[r][k]);
        TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, weights[v], sums[r][v]);
      }
    }
  }
  prefetcher.next = ahead;
  finish_tile(product, first_row, sums);
}

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const PanelProduct& product, int64_t first_row, int64_t tiles,
                                 Prefetcher& prefetcher) {
  for (int64_t tile = 0; tile < tiles; ++tile)
    multiply_tile<kRows, kVectors>(product, first_row + tile * kRows, prefetcher);
}

template <int kVectors, int kRows = tile_rows(kVectors)>
HWY_INLINE void multiply_tiles_of(int64_t height, const PanelProduct& product, int64_t first_row, int64_t tiles,
                                  Prefetcher& prefetcher) {
  if constexpr (kRows > 1) {
    if (height < kRows) return multiply_tiles_of<kVectors, kRows - 1>(height, product, first_row, tiles, prefetcher);
  }
  multiply_tiles<kRows, kVectors>(product, first_row, tiles, prefetcher);
}

HWY_NOINLINE void multiply_row(PanelProduct product) {
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  Vector sums[kPanelsAtOnce][kPanelVectors];
  TURNOUT_UNROLL for (int p = 0; p < kPanelsAtOnce; ++p) {
    TURNOUT_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums[p][v] =
        product.bias != nullptr ? load(product.bias + p * kWidth + v * kLanes) : zero();
  }
  const float* a = product.a + (product.row_offsets != nullptr ? product.row_offsets[0] : 0);
  const float* b = product.panel;
  for (const Segment& segment : product.segments) {
    for (int64_t k = segment.offset; k != segment.offset + segment.length; ++k, b += kWidth) {
      const Vector factor = splat(a[k]);
      TURNOUT_UNROLL for (int p = 0; p < kPanelsAtOnce; ++p) {
        fetch_ahead<kWidth * 4>(b + p * product.panel_stride);
        TURNOUT_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums[p][v] =
            hn::MulAdd(factor, load(b + p * product.panel_stride + v * kLanes), sums[p][v]);
      }
    }
  }
  // The panels' results are finished as if they were the rows of one.
  product.c_stride = product.addend_stride = kWidth;
  finish_tile(product, 0, sums);
}

template <int kVectors = kPanelVectors>
void multiply_panel(const PanelProduct& product) {
  if (kVectors == kPanelVectors && product.panel_stride != 0) return multiply_row(product);
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply_panel<kVectors - 1>(product);
  }
  // Rows are shared evenly, because a last tile of one or two would wait on the FMA's latency.
  const int64_t tiles = (product.rows + tile_rows(kVectors) - 1) / tile_rows(kVectors);
  const int64_t height = product.rows / tiles;
  const int64_t taller_tiles = product.rows % tiles;

  Prefetcher prefetcher = {reinterpret_cast<const char*>(product.panel), 0};
  if (product.next_panel_size != 0) {
    int64_t steps = 0;
    for (const Segment& segment : product.segments) steps += tiles * segment.length;
    const int64_t bytes = product.next_panel_size * static_cast<int64_t>(sizeof(float));
    prefetcher = {reinterpret_cast<const char*>(product.next_panel), std::min(kCacheLine, (bytes + steps - 1) / steps)};
  }
  if (taller_tiles != 0) multiply_tiles_of<kVectors>(height + 1, product, 0, taller_tiles, prefetcher);
  multiply_tiles_of<kVectors>(height, product, taller_tiles * (height + 1), tiles - taller_tiles, prefetcher);
}

}  // namespace

void add_gemm(VectorKernels& kernels) {
  kernels.instruction_set = hwy::TargetName(HWY_TARGET);
  kernels.lanes = kLanes;
  kernels.panel_width = kPanelVectors * kLanes;
  kernels.multiply_panel = multiply_panel<>;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_gemm_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_gemm), kernels); }

}  // namespace turnout
#endif
