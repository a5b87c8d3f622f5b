#include <algorithm>

#include "kernels/kernels.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {
namespace {

/// The coefficients, lowest first, of the product of (y - root^2) over all roots but one.
constexpr std::array<float, 4> vanishing_at_roots(WinogradAxis axis, int except) {
  std::array<double, 4> product = {1};
  for (int index = 0; index < axis.roots(); ++index) {
    for (int k = 3; k >= 0 && index != except; --k)
      product[k] = (k > 0 ? product[k - 1] : 0) - axis.root(index) * axis.root(index) * product[k];
  }
  return {static_cast<float>(product[0]), static_cast<float>(product[1]), static_cast<float>(product[2]),
          static_cast<float>(product[3])};
}

/// Weighs every other value by a coefficient. The highest of those is 1.
HWY_INLINE Vector combine(const Vector* values, const std::array<float, 4>& coefficients, int degree) {
  Vector sum = values[2 * degree];
  TURNOUT_UNROLL for (int k = 0; k < degree; ++k) sum = hn::MulAdd(values[2 * k], splat(coefficients[k]), sum);
  return sum;
}

template <int kOutputs, int kTaps>
HWY_INLINE void to_points(const Vector* x, Vector* y) {
  constexpr WinogradAxis kAxis = {kOutputs, kTaps};
  constexpr int kRoots = kAxis.roots();
  if constexpr (kTaps == 1) {
    y[0] = x[0];
  } else {
    constexpr std::array kProducts = {vanishing_at_roots(kAxis, 0), vanishing_at_roots(kAxis, 1),
                                      vanishing_at_roots(kAxis, 2), vanishing_at_roots(kAxis, 3)};
    y[0] = combine(x, kProducts[3], kRoots);
    y[kAxis.points() - 1] = combine(x + 1, kProducts[3], kRoots);
    // A root and its negative share both halves of their sum.
    TURNOUT_UNROLL for (int index = 0; index < kRoots; ++index) {
      const Vector odd = combine(x + 1, kProducts[index], kRoots - 1);
      const Vector even = combine(x + 2, kProducts[index], kRoots - 1);
      const Vector root = splat(static_cast<float>(kAxis.root(index)));
      y[2 * index + 1] = hn::MulAdd(odd, root, even);
      y[2 * index + 2] = hn::NegMulAdd(odd, root, even);
    }
  }
}

template <int kOutputs, int kTaps>
HWY_INLINE void from_points(const Vector* x, Vector* y) {
  constexpr WinogradAxis kAxis = {kOutputs, kTaps};
  constexpr int kRoots = kAxis.roots();
  y[0] = x[0];
  if constexpr (kTaps > 1) {
    y[kOutputs - 1] = x[kAxis.points() - 1];
    TURNOUT_UNROLL for (int index = 0; index < kRoots; ++index) {
      const Vector halves[] = {hn::Add(x[2 * index + 1], x[2 * index + 2]),
                               hn::Sub(x[2 * index + 1], x[2 * index + 2])};
      y[0] = hn::Add(y[0], halves[0]);
      double power = 1;
      TURNOUT_UNROLL for (int i = 1; i < kOutputs; ++i) {
        power *= kAxis.root(index);
        const Vector factor = splat(static_cast<float>(power));
        y[i] =
            index == 0 && i != kOutputs - 1 ? hn::Mul(halves[i % 2], factor) : hn::MulAdd(halves[i % 2], factor, y[i]);
      }
    }
  }
}

// The arguments are copies, so the compiler knows that the stores leave them alone.
template <WinogradKind kKind>
TileEnergy transform_input(const WinogradInput tile) {
  constexpr WinogradForm kForm = kWinogradForms[kKind];
  constexpr int kHeight = kForm.down.points();
  constexpr int kWidth = kForm.across.points();
  constexpr int kWitnesses = kHeight == 1 ? 2 : kHeight == 4 ? 1 : 4;
  Vector whole = zero();
  Vector witnessed[kWitnesses];
  TURNOUT_UNROLL for (Vector& energy : witnessed) energy = zero();
  for (int64_t next = 0; next < tile.channels; next += kLanes) {
    // The last vector overlaps its neighbour, so none is short.
    const int64_t channel = std::min(next, tile.channels - kLanes);
    const Vector gain = load(tile.gains + channel);
    TURNOUT_UNROLL for (int i = 0; i < kWitnesses; ++i) {
      const Vector value = load(tile.witnesses[i] + channel);
      witnessed[i] = hn::MulAdd(hn::Mul(value, value), gain, witnessed[i]);
    }
    Vector halfway[kWidth][kHeight];
    Vector squares[2] = {zero(), zero()};
    TURNOUT_UNROLL for (int x = 0; x < kWidth; ++x) {
      Vector column[kHeight];
      TURNOUT_UNROLL for (int y = 0; y < kHeight; ++y) column[y] = load(tile.pixels[y * kWidth + x] + channel);
      TURNOUT_UNROLL for (int y = 0; y < kHeight; ++y) squares[x % 2] =
          hn::MulAdd(column[y], column[y], squares[x % 2]);
      to_points<kForm.down.outputs, kForm.down.taps>(column, halfway[x]);
    }
    whole = hn::MulAdd(hn::Add(squares[0], squares[1]), gain, whole);
    float* target = tile.target + channel;
    TURNOUT_UNROLL for (int y = 0; y < kHeight; ++y) {
      Vector row[kWidth];
      Vector points[kWidth];
      TURNOUT_UNROLL for (int x = 0; x < kWidth; ++x) row[x] = halfway[x][y];
      to_points<kForm.across.outputs, kForm.across.taps>(row, points);
      TURNOUT_UNROLL for (int x = 0; x < kWidth; ++x, target += tile.point_stride) store(points[x], target);
    }
  }
  float weakest = kInfinity;
  TURNOUT_UNROLL for (const Vector& energy : witnessed) weakest = std::min(weakest, sum_of_lanes(energy));
  return {sum_of_lanes(whole), weakest};
}

template <WinogradKind kKind>
void transform_output(const WinogradOutput tile) {
  constexpr WinogradForm kForm = kWinogradForms[kKind];
  constexpr int kHeight = kForm.down.points();
  constexpr int kWidth = kForm.across.points();
  const Vector low = splat(tile.clamp.low);
  const Vector high = splat(tile.clamp.high);
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    const int64_t count = tile.channels - channel;
    Vector halfway[kHeight][kForm.across.outputs];
    const float* sums = tile.sums + channel;
    TURNOUT_UNROLL for (int y = 0; y < kHeight; ++y) {
      Vector row[kWidth];
      TURNOUT_UNROLL for (int x = 0; x < kWidth; ++x, sums += tile.point_stride) row[x] = load(sums);
      from_points<kForm.across.outputs, kForm.across.taps>(row, halfway[y]);
    }
    const Vector bias = tile.bias != nullptr ? load(tile.bias + channel) : zero();
    TURNOUT_UNROLL for (int x = 0; x < kForm.across.outputs; ++x) {
      if (x >= tile.pixels) break;
      Vector column[kHeight];
      Vector results[kForm.down.outputs];
      TURNOUT_UNROLL for (int y = 0; y < kHeight; ++y) column[y] = halfway[y][x];
      from_points<kForm.down.outputs, kForm.down.taps>(column, results);
      int64_t at = x * tile.pixel_stride + channel;
      TURNOUT_UNROLL for (int y = 0; y < kForm.down.outputs; ++y, at += tile.row_stride) {
        if (y >= tile.rows) break;
        Vector result = hn::Add(results[y], bias);
        if (tile.residual != nullptr) result = hn::Add(result, load_up_to(tile.residual + at, count));
        store_up_to(clamp(result, low, high), tile.target + at, count);
      }
    }
  }
}

TileEnergy winograd_input(WinogradKind kind, const WinogradInput& tile) {
  static constexpr std::array kTransforms = {transform_input<kSmallSquare>, transform_input<kLargeSquare>,
                                             transform_input<kShortLine>, transform_input<kLongLine>};
  return kTransforms[kind](tile);
}

void winograd_output(WinogradKind kind, const WinogradOutput& tile) {
  static constexpr std::array kTransforms = {transform_output<kSmallSquare>, transform_output<kLargeSquare>,
                                             transform_output<kShortLine>, transform_output<kLongLine>};
  kTransforms[kind](tile);
}

}  // namespace

void add_winograd(VectorKernels& kernels) {
  kernels.winograd_input = winograd_input;
  kernels.winograd_output = winograd_output;
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace turnout {

void add_winograd_kernels(VectorKernels& kernels) { add_widest(TURNOUT_VARIANTS(add_winograd), kernels); }

}  // namespace turnout
#endif
