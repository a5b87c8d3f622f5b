// Bytes in vectors of words. Highway includes this once for each instruction set, hence the toggling guard.
#if defined(TURNOUT_KERNELS_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TURNOUT_KERNELS_BYTES_INL_H
#undef TURNOUT_KERNELS_BYTES_INL_H
#else
#define TURNOUT_KERNELS_BYTES_INL_H
#endif

#include "kernels/vector-inl.h"

#if HWY_ARCH_X86
#include <cpuid.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace turnout::HWY_NAMESPACE {

using WordTag = hn::RebindToSigned<Tag>;
using Words = hn::Vec<WordTag>;
using ByteTag = hn::Rebind<uint8_t, Tag>;

HWY_INLINE Words splat_word(int32_t value) { return hn::Set(WordTag(), value); }
HWY_INLINE Words as_words(Vector bits) { return hn::BitCast(WordTag(), bits); }
HWY_INLINE Vector to_reals(Words values) { return hn::ConvertTo(Tag(), values); }

HWY_INLINE Words splat_four_bytes(const void* source) {
  int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return splat_word(word);
}

/// Adding this to a float below 2^22 rounds it to even, and leaves the integer in the low bits.
inline constexpr float kRounder = 0x1.8p23F;

HWY_INLINE Words load_bytes_up_to(const uint8_t* source, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::PromoteTo(WordTag(), hn::LoadU(ByteTag(), source));
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, source, count);
  return hn::PromoteTo(WordTag(), hn::LoadU(ByteTag(), bytes));
}

HWY_INLINE void store_low_bytes_up_to(Words values, uint8_t* target, int64_t count) {
  const auto low = hn::TruncateTo(ByteTag(), hn::BitCast(hn::RebindToUnsigned<Tag>(), values));
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(low, ByteTag(), target);
  uint8_t bytes[kLanes];
  hn::StoreU(low, ByteTag(), bytes);
  std::memcpy(target, bytes, count);
}

inline constexpr bool kMayHaveVnni = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;

/// Highway has no target for the byte dot product on these vectors, so it is detected and spelt here.
inline bool has_vnni() {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  unsigned a = 0, b = 0, c = 0, d = 0;  // NOLINT(readability-isolate-declaration)
  const bool is_known = __get_cpuid_count(7, HWY_TARGET == HWY_AVX3 ? 0 : 1, &a, &b, &c, &d) != 0;
  return is_known && (HWY_TARGET == HWY_AVX3 ? c >> 11 & 1 : a >> 4 & 1) != 0;
#else
  return false;
#endif
}

/// Each word is the sum of two products of 16-bit halves.
HWY_INLINE Words pair_products(Words a, Words b) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_SSE4
  return {_mm_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](Words pairs) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); };
  return hn::Add(hn::Mul(low(a), low(b)), hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#endif
}

/// Two signed bytes for each word, as its halves.
HWY_INLINE Words load_byte_pairs(const int8_t* source) {
#if HWY_TARGET == HWY_SCALAR
  return splat_word(source[1] * 65536 + static_cast<uint16_t>(source[0]));
#else
  const hn::Repartition<int16_t, Tag> halves;
  return hn::BitCast(WordTag(), hn::PromoteTo(halves, hn::LoadU(hn::Rebind<int8_t, decltype(halves)>(), source)));
#endif
}

/// Keeps the compiler from putting additions off, which would leave it more products than registers.
HWY_INLINE Words settled(Words sums) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
  asm("" : "+v"(sums.raw));
#endif
  return sums;
}

HWY_INLINE Words add_pair_products(Words sums, Words a, Words b) {
#if HWY_TARGET == HWY_AVX2
  // A tile needs all 16 registers, and the compiler spills one unless the sums provably stay where they are.
  __m256i products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums.raw), "=&x"(products) : "x"(a.raw), "x"(b.raw));
  return sums;
#else
  return settled(hn::Add(sums, pair_products(a, b)));
#endif
}

inline constexpr bool kIsX86Vector = kMayHaveVnni || HWY_TARGET == HWY_SSE4;

/// Each 16-bit half is the sum of the two products of its bytes, which the caller must know to fit. Only for x86.
HWY_INLINE Words short_products(Words unsigned_bytes, [[maybe_unused]] Words signed_bytes) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
#elif HWY_TARGET == HWY_SSE4
  return {_mm_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw)};
#else
  return unsigned_bytes;
#endif
}

HWY_INLINE Words add_short_products(Words sums, Words unsigned_bytes, Words signed_bytes) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Add(sums, short_products(unsigned_bytes, signed_bytes));
#else
  const hn::Repartition<int16_t, Tag> halves;
  const auto products = hn::BitCast(halves, short_products(unsigned_bytes, signed_bytes));
  return settled(hn::BitCast(WordTag(), hn::Add(hn::BitCast(halves, sums), products)));
#endif
}

/// Adds to each sum the four products of the bytes in its word.
template <bool kVnni>
HWY_INLINE Words add_byte_products(Words sums, Words unsigned_bytes, Words signed_bytes) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kVnni) asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
#elif HWY_TARGET == HWY_AVX2
  if constexpr (kVnni)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(unsigned_bytes.raw), "x"(signed_bytes.raw));
#endif
  if constexpr (kVnni) return sums;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4
  const hn::Repartition<int16_t, Tag> halves;
  const auto a = hn::BitCast(hn::Repartition<uint16_t, Tag>(), unsigned_bytes);
  const auto b = hn::BitCast(halves, signed_bytes);
  const auto a_even = hn::And(hn::BitCast(halves, a), hn::Set(halves, 255));
  const auto a_odd = hn::BitCast(halves, hn::ShiftRight<8>(a));
  sums = hn::Add(sums, pair_products(hn::BitCast(WordTag(), a_even),
                                     hn::BitCast(WordTag(), hn::ShiftRight<8>(hn::ShiftLeft<8>(b)))));
  return settled(
      hn::Add(sums, pair_products(hn::BitCast(WordTag(), a_odd), hn::BitCast(WordTag(), hn::ShiftRight<8>(b)))));
#else
  TURNOUT_UNROLL for (int shift = 0; shift < 32; shift += 8) {
    const Words a = hn::And(hn::ShiftRightSame(unsigned_bytes, shift), splat_word(255));
    sums = hn::Add(sums, hn::Mul(a, hn::ShiftRight<24>(hn::ShiftLeftSame(signed_bytes, 24 - shift))));
  }
  return sums;
#endif
}

}  // namespace turnout::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
