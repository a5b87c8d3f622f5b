#include <algorithm>

#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

/// Fetches a range in even shares, one at each of a known number of steps. Its four quarters advance together, which
/// memory serves faster than one stream.
class Fetcher {
 public:
  Fetcher(std::span<const std::byte> range, int64_t steps)
      : next_(range.data()),
        quarter_(std::ssize(range) / 4),
        end_(next_ + quarter_),
        stride_(std::max<int64_t>(1, (quarter_ + steps - 1) / std::max<int64_t>(1, steps))) {}

  HWY_INLINE void step() {
    for (credit_ += stride_; credit_ > 0 && next_ < end_; credit_ -= 64, next_ += 64) {
      TURNOUT_UNROLL for (int part = 0; part < 4; ++part) __builtin_prefetch(next_ + part * quarter_, 0, 2);
    }
  }

 private:
  const std::byte* next_;
  int64_t quarter_;
  const std::byte* end_;
  /// In bytes of each quarter.
  int64_t stride_;
  int64_t credit_ = 0;
};

/// Lane i of the result is the sum of the lanes of sums[i]. It takes three operations for each, where one by one would
/// take eight.
HWY_INLINE Vector sums_across(Vector (&sums)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  TURNOUT_UNROLL for (int left = kLanes / 2; left > 0; left /= 2) {
    TURNOUT_UNROLL for (int i = 0; i < left; ++i) sums[i] = hn::Add(hn::ConcatEven(Tag(), sums[2 * i + 1], sums[2 * i]),
                                                                    hn::ConcatOdd(Tag(), sums[2 * i + 1], sums[2 * i]));
  }
#endif
  return sums[0];
}

void score_keys(const CacheTile& tile) {
  const int64_t size = tile.size;
  const int64_t whole = size / kLanes * kLanes;
  Fetcher fetcher(tile.next, padded_width(tile.count) / kLanes * tile.rows * (size / kLanes));
  for (int64_t first = 0; first < tile.count; first += kLanes) {
    // Past the end, the last key stands in.
    const float* keys[kLanes];
    TURNOUT_UNROLL for (int k = 0; k < kLanes; ++k) keys[k] = tile.entries + std::min(first + k, tile.count - 1) * size;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const float* query = tile.vectors + row * size;
      Vector sums[kLanes];
      TURNOUT_UNROLL for (Vector& sum : sums) sum = zero();
      for (int64_t i = 0; i < whole; i += kLanes) {
        fetcher.step();
        const Vector part = load(query + i);
        TURNOUT_UNROLL for (int k = 0; k < kLanes; ++k) sums[k] = hn::MulAdd(part, load(keys[k] + i), sums[k]);
      }
      if (whole != size) {
        const Vector part = load_first(query + whole, size - whole);
        TURNOUT_UNROLL for (int k = 0; k < kLanes; ++k) sums[k] =
            hn::MulAdd(part, load_first(keys[k] + whole, size - whole), sums[k]);
      }
      store(sums_across(sums), tile.scores + row * tile.score_stride + first);
    }
  }
}

// Four vectors wide: with 32 registers, 24 sums, four values and a weight; with 16, the values are read from memory.
constexpr int kWeighedRows = kHas32Registers ? 6 : 3;

/// With one vector, that may be a short one.
template <int kVectors, int kRows = kWeighedRows>
HWY_NOINLINE void weigh_tile(const CacheTile& tile, int64_t first_row, int64_t rows, int64_t column, Fetcher& shared) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return weigh_tile<kVectors, kRows - 1>(tile, first_row, rows, column, shared);
  }
  const int64_t size = tile.size;
  const int64_t lanes = kVectors == 1 ? size - column : kLanes;
  float* target = tile.vectors + first_row * size + column;
  Vector sums[kRows][kVectors];
  TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = load_up_to(target + r * size + v * kLanes, lanes);
  }
  Fetcher fetcher = shared;
  const int64_t stride = tile.score_stride;
  const float* weights = tile.scores + first_row * stride;
  const float* source = tile.entries + column;
  for (const float* end = weights + tile.count; weights != end; ++weights, source += size) {
    fetcher.step();
    Vector values[kVectors];
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) values[v] = load_up_to(source + v * kLanes, lanes);
    TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector weight = splat(weights[r * stride]);
      TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(weight, values[v], sums[r][v]);
    }
  }
  shared = fetcher;
  TURNOUT_UNROLL for (int r = 0; r < kRows; ++r) {
    TURNOUT_UNROLL for (int v = 0; v < kVectors; ++v) store_up_to(sums[r][v], target + r * size + v * kLanes, lanes);
  }
}

void weigh_values(const CacheTile& tile) {
  const int64_t tiles = (tile.rows + kWeighedRows - 1) / kWeighedRows;
  Fetcher fetcher(tile.next, tiles * tile.count * (tile.size / (4 * kLanes)));
  for (int64_t index = 0, row = 0; index < tiles; ++index) {
    const int64_t rows = (tile.rows - row) / (tiles - index);
    int64_t column = 0;
    for (; column + 4 * kLanes <= tile.size; column += 4 * kLanes) weigh_tile<4>(tile, row, rows, column, fetcher);
    for (; column < tile.size; column += kLanes) weigh_tile<1>(tile, row, rows, column, fetcher);
    row += rows;
  }
}

void rotate(const Rotation& rotation) {
  const auto [x, y, cos, sin, pairs, is_interleaved, second] = rotation;
  for (int64_t i = 0; is_interleaved && i < pairs; ++i) {
    const float a = x[2 * i];
    const float b = x[2 * i + 1];
    y[2 * i] = a * cos[i] - b * sin[i];
    y[2 * i + 1] = a * sin[second + i] + b * cos[second + i];
  }
  for (int64_t i = 0; !is_interleaved && i < pairs; i += kLanes) {
    const int64_t rest = pairs - i;
    const Vector a = load_up_to(x + i, rest);
    const Vector b = load_up_to(x + pairs + i, rest);
    store_up_to(hn::MulSub(a, load_up_to(cos + i, rest), hn::Mul(b, load_up_to(sin + i, rest))), y + i, rest);
    store_up_to(hn::MulAdd(a, load_up_to(sin + second + i, rest), hn::Mul(b, load_up_to(cos + second + i, rest))),
                y + pairs + i, rest);
  }
}

}  // namespace

void add_attention(VectorKernels& kernels) {
  kernels.score_keys = score_keys;
  kernels.weigh_values = weigh_values;
  kernels.rotate = rotate;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_attention_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_attention), kernels); }

}  // namespace turnout
#endif
