#pragma once

#include <vector>

#include "providers/cpu/gemm_plan.h"
#include "providers/cpu/quantized/integer_product.h"

namespace turnout::cpu {

/// The weights of an integer product as a matrix for each group. A row of A consists of runs of contiguous bytes, and
/// the matrix has zeros where it is filled up to whole words.
struct ByteLayout {
  ByteLayout(const IntegerProduct& op, const Shape& weights);

  int64_t run_words() const;

  int64_t groups = 1;
  /// Of one group.
  int64_t columns;
  int64_t column_stride = 1;
  /// The taps of a window that make one run.
  int64_t run_taps = 1;
  int64_t runs = 1;
  int64_t run_length;
  /// Where each row of the matrix is in a column of the weights, or -1.
  std::vector<int64_t> sources;
};

/// Rows of unsigned bytes, widened if the matrix needs that. Each run may be read up to the end of its last word.
struct ByteRows {
  const void* data;
  /// In elements, as are the other offsets.
  int64_t start;
  int32_t zero_point;
  int64_t count;
  int64_t group_stride;
  std::span<const int64_t> run_offsets;
  GemmPlan::RowFinder find;
};

/// Weights, packed as signed bytes, with what it takes to correct their products for the zero points.
class ByteMatrix {
 public:
  ByteMatrix(const Machine& machine, const ByteLayout& layout);

  /// Until pack_once() has been called, this is the same for all weights.
  bool widens() const { return widens_; }

  /// In floats.
  int64_t packed_size() const;
  /// `target` must outlive the matrix's use.
  void pack(const uint8_t* weights, DataType type, const Tensor* zero_points, float* target);
  /// For constants: also looks for a way to spare the widening.
  void pack_once(const uint8_t* weights, DataType type, const Tensor* zero_points, float* target);
  /// Writes the product's rows from `first_row` on.
  void multiply(const ByteRows& a, const SumWriter& writer, int64_t first_row) const;

 private:
  /// Weights that are taken out of a panel, because with their neighbours they could saturate a 16-bit sum.
  struct Excess {
    std::vector<int64_t> rows;
    /// Those rows, with zeros for all other weights.
    std::vector<int32_t> words;
  };

  /// False if so many rows have some that widening is faster.
  bool take_out_excess(float* packed);
  void add_excess(const Excess& excess, BytePanelProduct product) const;
  /// Where, in bytes, a panel of this width has row k of its first column.
  int64_t place_of(int64_t k, int64_t width) const;

  const Machine& machine_;
  const ByteLayout& layout_;
  PanelLayout panels_;
  bool widens_;
  const float* packed_ = nullptr;
  /// Of the weights less their zero point.
  std::vector<int32_t> column_sums_;
  std::vector<int32_t> zero_points_;
  /// A column of ones, which sums the rows of A. Empty if every zero point is 0.
  std::vector<int32_t> ones_;
  /// For each panel of each group, or empty.
  std::vector<Excess> excess_;
};

}  // namespace turnout::cpu
