// Helpers that every kernel shares. Highway includes this once for each instruction set, hence the toggling guard.
#if defined(TURNOUT_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TURNOUT_KERNELS_VECTOR_INL_H
#undef TURNOUT_KERNELS_VECTOR_INL_H
#else
#define TURNOUT_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <limits>

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#ifndef TURNOUT_UNROLL
#define TURNOUT_UNROLL _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr int64_t kLanes = hn::MaxLanes(Tag());
inline constexpr bool kHas32Registers = HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_AVX3;
inline constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector zero() { return hn::Zero(Tag()); }
HWY_INLINE Vector load(const float* source) { return hn::LoadU(Tag(), source); }
HWY_INLINE void store(Vector values, float* target) { hn::StoreU(values, Tag(), target); }
HWY_INLINE float sum_of_lanes(Vector values) { return hn::GetLane(hn::SumOfLanes(Tag(), values)); }
HWY_INLINE float max_of_lanes(Vector values) { return hn::GetLane(hn::MaxOfLanes(Tag(), values)); }

constexpr int64_t padded_width(int64_t columns) { return (columns + kLanes - 1) / kLanes * kLanes; }

/// For a slow stream beside the main one.
template <int64_t kBytes>
HWY_INLINE void fetch_ahead(const void* now) {
  TURNOUT_UNROLL for (int64_t offset = 0; offset < kBytes; offset += 64)
      __builtin_prefetch(static_cast<const char*>(now) + 1024 + offset);
}

/// For weights that are read once from memory, in steps of kBytes. The hardware follows each page by itself, and a core
/// fetches a third more from four pages at once than from one. So this works on a different quarter of each of the next
/// four pages.
template <int64_t kBytes>
HWY_INLINE void fetch_stream(const void* now) {
  constexpr int64_t kPage = 4096;
  TURNOUT_UNROLL for (int64_t offset = 0; offset < kBytes; offset += 64) {
    const auto place = static_cast<int64_t>((reinterpret_cast<uintptr_t>(now) + (kBytes < 256 ? offset : 0)) % kPage);
    const int64_t quarter = (kBytes < 256 ? place : offset) / 64 % 4;
    const char* page = static_cast<const char*>(now) + (kBytes < 256 ? offset : 0) - place;
    __builtin_prefetch(page + (4 - quarter) * kPage + quarter * kPage / 4 + place / 256 * 64);
  }
}

/// Reads `count` floats and no more. The other lanes are zero.
HWY_INLINE Vector load_first(const float* source, int64_t count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), source);
#else
  float lanes[kLanes] = {};
  std::memcpy(lanes, source, count * sizeof(float));
  return load(lanes);
#endif
}

HWY_INLINE Vector first_or(Vector values, int64_t count, Vector others) {
  return hn::IfThenElse(hn::FirstN(Tag(), count), values, others);
}

/// Writes fewer floats than a vector has.
HWY_INLINE void store_first(Vector values, float* target, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(values, hn::FirstN(Tag(), count), Tag(), target);
#elif HWY_TARGET == HWY_AVX2
  // AMD's masked store is microcode, and far slower than these pieces.
  __m128 rest = _mm256_castps256_ps128(values.raw);
  if ((count & 4) != 0) {
    _mm_storeu_ps(target, rest);
    rest = _mm256_extractf128_ps(values.raw, 1);
  }
  if ((count & 2) != 0) {
    _mm_storel_pi(reinterpret_cast<__m64*>(target + (count & 4)), rest);
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(target + (count & 6), rest);
#else
  float lanes[kLanes];
  store(values, lanes);
  std::memcpy(target, lanes, count * sizeof(float));
#endif
}

/// For loops whose last vector may be short: `count` is what remains, which may be more than a vector.
HWY_INLINE Vector load_up_to(const float* source, int64_t count) {
  return HWY_LIKELY(count >= kLanes) ? load(source) : load_first(source, count);
}

HWY_INLINE void store_up_to(Vector values, float* target, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    store(values, target);
  } else {
    store_first(values, target, count);
  }
}

// A NaN in x stays. x86's min and max give their second operand when either is NaN, so there the order is enough.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
#endif

HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) { return at_most(at_least(x, low), high); }

/// NaN if either is.
HWY_INLINE Vector maximum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vector minimum(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
