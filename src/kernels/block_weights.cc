#include <algorithm>
#include <bit>

#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/block_weights.cc"
#include <hwy/foreach_target.h>

#include "kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

template <int kVectors>
HWY_INLINE void fetch_later_block(const BlockPanel& panel, int64_t at) {
  fetch_ahead<kVectors * kLanes * 4>(panel.scales + at);
  if (panel.zero_point_stride != 0) fetch_ahead<kVectors * kLanes * 4>(panel.zero_points + at);
}

template <int kBits>
HWY_INLINE void expand_words(const BlockPanel panel, int64_t first, int64_t depth, float* target) {
  const int64_t width = padded_width(panel.columns);
  const int block_shift = std::countr_zero(static_cast<uint64_t>(panel.block_size));
  constexpr int kPerWord = 32 / kBits;
  for (int64_t k = first; k < first + depth; k += kPerWord, target += kPerWord * width) {
    for (int64_t column = 0; column < width; column += kLanes) {
      const float* source = panel.words + k / kPerWord * width + column;
      fetch_stream<1>(source);
      const Words words = as_words(load(source));
      const Vector scale = load(panel.scales + (k >> block_shift) * width + column);
      const Vector zero_point = load(panel.zero_points + (k >> block_shift) * panel.zero_point_stride + column);
      TURNOUT_UNROLL for (int i = 0; i < kPerWord; ++i) {
        const Words code = hn::And(hn::ShiftRightSame(words, i % 4 * 8 + i / 4 * 4), splat_word((1 << kBits) - 1));
        store(hn::Mul(hn::Sub(to_reals(code), zero_point), scale), target + i * width + column);
      }
    }
  }
}

void expand_block_panel(const BlockPanel& panel, int64_t first, int64_t depth, float* target) {
  return panel.bits == 4 ? expand_words<4>(panel, first, depth, target) : expand_words<8>(panel, first, depth, target);
}

template <int kBits, int kVectors>
void multiply_block_columns(const BlockRowProduct& product, int64_t column) {
  const BlockPanel b = product.b;
  const int64_t width = padded_width(b.columns);
  constexpr int kPerWord = 32 / kBits;
  const float* a = product.a;
  const float* words = b.words + column;
  Vector totals[kVectors];
  TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] =
      product.bias != nullptr ? load(product.bias + column + v * kLanes) : zero();
  for (int64_t block = 0; block < b.blocks; ++block) {
    Vector sums[kVectors][2];
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v][0] = sums[v][1] = zero();
    for (const float* end = a + b.block_size; a != end; a += kPerWord, words += width) {
      fetch_stream<kVectors * kLanes * 4>(words);
      TURNOUT_UNROLL for (int i = 0; i < kPerWord; ++i) {
        const Words mask = splat_word(((1 << kBits) - 1) << BlockRowProduct::place_of(i, kBits));
        TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Words whole = as_words(load(words + v * kLanes));
          const Words half = i % 4 < 2 ? whole : hn::ShiftRight<16>(whole);
          sums[v][i % 2] = hn::MulAdd(to_reals(hn::And(half, mask)), splat(a[i]), sums[v][i % 2]);
        }
      }
    }
    const int64_t at = block * width + column;
    fetch_later_block<kVectors>(b, at);
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector sum = hn::NegMulAdd(load(b.zero_points + block * b.zero_point_stride + column + v * kLanes),
                                       splat(product.sums[block]), hn::Add(sums[v][0], sums[v][1]));
      totals[v] = hn::MulAdd(sum, load(b.scales + at + v * kLanes), totals[v]);
    }
  }
  TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v)
      store_up_to(totals[v], product.c + column + v * kLanes, b.columns - column - v * kLanes);
}

void multiply_block_row(const BlockRowProduct& product) {
  const bool has_nibbles = product.b.bits == 4;
  const auto whole = has_nibbles ? multiply_block_columns<4, kPanelVectors> : multiply_block_columns<8, kPanelVectors>;
  const auto single = has_nibbles ? multiply_block_columns<4, 1> : multiply_block_columns<8, 1>;
  if (padded_width(product.b.columns) == kPanelVectors * kLanes) return whole(product, 0);
  for (int64_t column = 0; column < product.b.columns; column += kLanes) single(product, column);
}

void round_blocks(const float* x, int64_t length, int64_t padded_length, int64_t group_size, RoundedRows y) {
  auto* levels = reinterpret_cast<uint8_t*>(y.levels);
  for (int64_t first = 0; first < padded_length; first += group_size, y.summaries += 2) {
    const int64_t end = std::min(length, first + group_size);
    Vector sizes = zero();
    for (int64_t i = first; i < end; i += kLanes) sizes = hn::Max(sizes, hn::Abs(load_up_to(x + i, end - i)));
    const float largest = max_of_lanes(sizes);
    const Vector factor = splat(largest > 1e-30F ? 127 / largest : 0);
    Vector sum = zero();
    for (int64_t i = first; i < first + group_size; i += kLanes) {
      const Vector rounded = hn::MulAdd(i < end ? load_up_to(x + i, end - i) : zero(), factor, splat(kRounder));
      store_low_bytes_up_to(as_words(rounded), levels + i, kLanes);
      sum = hn::Add(sum, hn::Sub(rounded, splat(kRounder)));
    }
    y.summaries[0] = largest / 127;
    // A NaN has no byte, but reaches the result through this.
    y.summaries[1] = y.summaries[0] * sum_of_lanes(sum);
  }
}

// Each element of a tile takes a register for its group's integers. Its floats, which are touched less, may spill.
constexpr int kBlockTileRows = kHas32Registers ? 5 : 4;

template <bool kVnni, int kBits, int kVectors, int kRows = kBlockTileRows>
HWY_NOINLINE void multiply_block_tile(const BlockPanelProduct& product, int64_t first_row, int64_t rows,
                                      int64_t column) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_block_tile<kVnni, kBits, kVectors, kRows - 1>(product, first_row, rows, column);
  }
  const BlockPanel& b = product.b;
  const int64_t width = padded_width(b.columns);
  const int64_t depth = b.blocks * b.block_size;
  const int8_t* a = product.a.levels + first_row * depth;
  const float* words = b.words + column;
  Vector totals[kRows][kVectors];
  TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector start = product.bias != nullptr ? load(product.bias + column + v * kLanes) : zero();
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) totals[r][v] = start;
  }
  constexpr bool kSumsHalves = kIsX86Vector && !kVnni && kBits == 4;
  const int64_t group_size = RoundedRows::group_size(b.block_size);
  const int64_t groups = depth >> std::countr_zero(static_cast<uint64_t>(group_size));
  const int block_shift = std::countr_zero(static_cast<uint64_t>(b.block_size));
  for (int64_t group = 0; group < groups; ++group) {
    Words sums[kRows][kVectors];
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
      TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = splat_word(0);
    }
    for (const int8_t* end = a + group_size; a != end; words += width) {
      if constexpr (kRows == 1 && kVectors == kPanelVectors)
        fetch_stream<kVectors * kLanes * 4>(words);
      else
        fetch_ahead<kVectors * kLanes * 4>(words + 768);
      TURNOUT_UNROLL for (int shift = 0; shift < 8; shift += kBits, a += 4) {
        Words codes[kVectors];
        TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
          codes[v] = as_words(load(words + v * kLanes));
          if constexpr (kBits == 4) codes[v] = hn::And(hn::ShiftRightSame(codes[v], shift), splat_word(0x0F0F0F0F));
        }
        TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
          const Words levels = splat_four_bytes(a + r * depth);
          TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = kSumsHalves ? add_short_products(sums[r][v], codes[v], levels)
                                     : add_byte_products<kVnni>(sums[r][v], codes[v], levels);
          }
        }
      }
    }
    const int64_t block = group * group_size >> block_shift;
    if constexpr (kRows == 1) fetch_later_block<kVectors>(b, block * width + column);
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector scale = load(b.scales + block * width + column + v * kLanes);
      const Vector zero_point = load(b.zero_points + block * b.zero_point_stride + column + v * kLanes);
      TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
        const float* summary = product.a.summaries + 2 * ((first_row + r) * groups + group);
        if constexpr (kSumsHalves) sums[r][v] = pair_products(sums[r][v], splat_word(0x10001));
        const Vector sum =
            hn::NegMulAdd(zero_point, splat(summary[1]), hn::Mul(to_reals(sums[r][v]), splat(summary[0])));
        totals[r][v] = hn::MulAdd(sum, scale, totals[r][v]);
      }
    }
  }
  TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int64_t at = column + v * kLanes;
      store_up_to(totals[r][v], product.c + (first_row + r) * product.c_stride + at, b.columns - at);
    }
  }
}

template <bool kVnni>
void multiply_block_panel(const BlockPanelProduct& product) {
  const bool has_nibbles = product.b.bits == 4;
  // One row waits for memory, which is quickest when read straight through.
  if (product.rows == 1 && padded_width(product.b.columns) == kPanelVectors * kLanes) {
    return has_nibbles ? multiply_block_tile<kVnni, 4, kPanelVectors, 1>(product, 0, 1, 0)
                       : multiply_block_tile<kVnni, 8, kPanelVectors, 1>(product, 0, 1, 0);
  }
  const int64_t tiles = (product.rows + kBlockTileRows - 1) / kBlockTileRows;
  const auto pair = has_nibbles ? multiply_block_tile<kVnni, 4, 2> : multiply_block_tile<kVnni, 8, 2>;
  const auto single = has_nibbles ? multiply_block_tile<kVnni, 4, 1> : multiply_block_tile<kVnni, 8, 1>;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t rows = (product.rows - row) / (tiles - tile);
    for (int64_t column = 0; column < product.b.columns; column += 2 * kLanes)
      (product.b.columns - column > kLanes ? pair : single)(product, row, rows, column);
    row += rows;
  }
}

}  // namespace

void add_block_weights(VectorKernels& kernels) {
  kernels.expand_block_panel = expand_block_panel;
  kernels.multiply_block_row = multiply_block_row;
  kernels.round_blocks = round_blocks;
  kernels.multiply_block_panel = multiply_block_panel<false>;
  if (has_vnni()) kernels.multiply_block_panel = multiply_block_panel<kMayHaveVnni>;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_block_weight_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_block_weights), kernels); }

}  // namespace turnout
#endif
