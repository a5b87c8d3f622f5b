#pragma once

#include <cstdint>
#include <span>

#include "kernels/gemm.h"

namespace turnout {

// Quantised weights are packed into the same panels as floats are, with a word of four bytes in each float's place.

/// A byte q stands for (q - zero_point) * scale.
struct ByteScale {
  bool operator==(const ByteScale&) const = default;

  float scale = 1;
  int32_t zero_point = 0;
  bool is_signed = false;
};

/// The exact sums of unsigned bytes times one panel of signed ones. A row of the panel covers four steps in depth. It
/// has a word for each column; or, where bytes are widened, the first two steps of each column and then the other two.
struct BytePanelProduct {
  /// Bytes, or where they are widened, int16.
  const void* a;
  const int64_t* row_offsets;
  /// A row of A consists of runs of 4 * `run_words` elements at these distances from its start.
  std::span<const int64_t> run_offsets;
  int64_t run_words;
  const float* panel;
  int64_t rows;
  int64_t columns;
  /// Rows are a whole panel's width apart, and are written in whole vectors.
  int32_t* sums;
  /// Needed without an exact dot product, unless each half of a word of weights is known to give a sum of 16 bits.
  bool is_widened;
  /// Fetched into the cache meanwhile.
  const float* next = nullptr;
  int64_t next_size = 0;
  bool adds_to_sums = false;
};

/// Corrects sums for the zero points, and writes them as they are, or as clamp(sum * scale + bias + residual), or as
/// the bytes that stand for that. Every pointer is optional but the target and one of the first two.
struct SumBlock {
  enum class Target { Integers, Floats, Bytes };

  const int32_t* sums = nullptr;
  /// Whole numbers, in the place of `sums`.
  const float* real_sums = nullptr;
  int64_t sums_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  /// Adds integer_bias - a_zero_point * column_sums - b_zero_points * row_sums.
  const int32_t* integer_bias = nullptr;
  int32_t a_zero_point = 0;
  const int32_t* column_sums = nullptr;
  const int32_t* b_zero_points = nullptr;
  const int32_t* row_sums = nullptr;

  /// The scale is the product of these.
  float factor = 1;
  const float* column_factors[2] = {};
  const float* bias = nullptr;
  /// Laid out like the target.
  const float* residual = nullptr;
  Clamp clamp;

  Target kind = Target::Integers;
  ByteScale target_scale;
  void* target = nullptr;
  int64_t target_stride = 0;
};

/// A panel of unsigned weights of 4 or 8 bits, with a scale and a zero point for each block of a column. A word's
/// bytes hold four neighbours in depth; with 4 bits, their high halves hold the next four.
struct BlockPanel {
  const float* words;
  const float* scales;
  const float* zero_points;
  /// The panel's padded width; or 0 if all blocks share one row of zero points.
  int64_t zero_point_stride;
  int64_t columns;
  int bits;
  int64_t block_size;
  int64_t blocks;
};

/// c = bias + a * B for one row of floats, with B's codes read in place and not shifted down to their words' low bits.
struct BlockRowProduct {
  /// How far up in a half of its word the code lies that step k of the depth has.
  static constexpr int place_of(int64_t k, int bits) { return static_cast<int>(k % 2 * 8 + (bits == 4 ? k & 4 : 0)); }

  /// As long as the blocks together, and each divided by 2 to the power of its place.
  const float* a;
  /// Of each block of the row as it was.
  const float* sums;
  BlockPanel b;
  /// Optional, and padded to whole vectors.
  const float* bias;
  float* c;
};

/// Rows of signed bytes, as long as the weights' blocks together, in groups that each have a scale.
struct RoundedRows {
  /// So many products of 4 bits by 8 can be summed in two 16-bit halves.
  static constexpr int64_t group_size(int64_t block_size) { return block_size < 32 ? block_size : 32; }

  int8_t* levels;
  /// Two for each group: its scale, and the sum of what its bytes stand for.
  float* summaries;
};

/// C = bias + A * B
struct BlockPanelProduct {
  RoundedRows a;
  BlockPanel b;
  int64_t rows;
  /// Optional, and padded to whole vectors.
  const float* bias;
  float* c;
  int64_t c_stride;
};

}  // namespace turnout
