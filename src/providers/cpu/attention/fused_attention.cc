#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "providers/cpu/gemm_plan.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

using enum AttentionLayout::Operand;

// A tile of scores takes at most 96 KB, and a multiple of every vector's and every panel's width.
constexpr int64_t kQueryTile = 48;
constexpr int64_t kKeyTile = 512;
// For so few queries, packing the keys and values would take longer than the products.
constexpr int64_t kMaxUnpackedQueries = 2;

/// Works through one head with the softmax streamed over tiles of keys, so that memory is linear in the length.
class HeadWorker {
 public:
  HeadWorker(const FusedAttention& op, const AttentionLayout& layout, const VectorKernels& vector,
             const Operands& operands, int64_t head)
      : op_(op),
        layout_(layout),
        vector_(vector),
        key_panels_(vector, layout.depth, layout.keys),
        value_panels_(vector, layout.keys, layout.width),
        score_stride_(round_up(std::min(layout.keys, kKeyTile), vector.lanes)) {
    const auto start_of = [&](size_t operand) {
      const Tensor* tensor = operands.optional_input(operand);
      return tensor != nullptr ? tensor->data<float>() + layout.heads.outer_offset(operand, head, 0) : nullptr;
    };
    query_ = start_of(Query);
    mask_ = start_of(Mask);
    value_ = {start_of(Value), layout.row_strides[Value], layout.column_strides[Value]};
    output_ = operands.output().data<float>() + layout.heads.outer_offset(Output, head, 0);
    key_ = {start_of(Key), layout.row_strides[Key], layout.column_strides[Key]};
    if (layout.queries <= kMaxUnpackedQueries && key_.has_unit_stride() && value_.has_unit_stride()) {
      key_tile_ = layout.keys;
      score_stride_ = round_up(layout.keys, vector.lanes);
      scores_ = thread_scratch(layout.queries * score_stride_);
      return;
    }
    packed_keys_ = thread_scratch(key_panels_.size() + value_panels_.size() + kQueryTile * score_stride_);
    packed_values_ = packed_keys_ + key_panels_.size();
    scores_ = packed_values_ + value_panels_.size();
    key_panels_.pack(key_, packed_keys_);
    value_panels_.pack(value_, packed_values_);
  }

  void attend(int64_t first, int64_t rows) {
    std::fill_n(maxima_, kQueryTile, -std::numeric_limits<float>::infinity());
    std::fill_n(sums_, kQueryTile, 0.0F);
    float* output = output_ + first * layout_.row_strides[Output];
    for (int64_t key = 0; key < layout_.keys; key += key_tile_) {
      const int64_t keys = std::min(key_tile_, layout_.keys - key);
      score(first, rows, key, keys);
      if (key != 0) scale_rows(output, rows, corrections_);
      accumulate(output, rows, key, keys);
    }
    for (int64_t row = 0; row < rows; ++row) corrections_[row] = 1 / sums_[row];
    scale_rows(output, rows, corrections_);
    for (int64_t row = 0; op_.zeroes_nan_weights && row < rows; ++row) {
      if (!(sums_[row] > 0)) attend_to_nothing(output + row * layout_.row_strides[Output]);
    }
  }

 private:
  bool is_packed() const { return packed_keys_ != nullptr; }

  void score(int64_t first, int64_t rows, int64_t key, int64_t keys) {
    for (int64_t row = 0; !is_packed() && row < rows; ++row) {
      vector_.multiply_vector(query_ + row * layout_.row_strides[Query], key_, layout_.depth, keys,
                              scores_ + row * score_stride_);
    }
    const Segment whole = {0, layout_.depth};
    for (int64_t panel = key / vector_.panel_width; is_packed() && key_panels_.first_column(panel) < key + keys;
         ++panel) {
      vector_.multiply_panel({.a = query_ + first * layout_.row_strides[Query],
                              .a_stride = layout_.row_strides[Query],
                              .segments = {&whole, 1},
                              .panel = packed_keys_ + key_panels_.offset(panel),
                              .rows = rows,
                              .columns = key_panels_.width_of(panel),
                              .c = scores_ + key_panels_.first_column(panel) - key,
                              .c_stride = score_stride_});
    }
    ElementSource mask = {mask_, layout_.row_strides[Mask], layout_.column_strides[Mask] == 0};
    if (mask_ != nullptr) mask.data += first * mask.row_stride + key * layout_.column_strides[Mask];
    vector_.softmax_tile({scores_, score_stride_, rows, keys, op_.scale, mask, maxima_, sums_, corrections_});
  }

  void accumulate(float* output, int64_t rows, int64_t key, int64_t keys) {
    for (int64_t row = 0; !is_packed() && row < rows; ++row) {
      vector_.multiply_vector(scores_ + row * score_stride_, value_, keys, layout_.width,
                              output + row * layout_.row_strides[Output]);
    }
    const Segment whole = {0, keys};
    for (int64_t panel = 0; is_packed() && panel < value_panels_.panels(); ++panel) {
      float* target = output + value_panels_.first_column(panel);
      vector_.multiply_panel({.a = scores_,
                              .a_stride = score_stride_,
                              .segments = {&whole, 1},
                              .panel = packed_values_ + value_panels_.offset(panel, key),
                              .rows = rows,
                              .columns = value_panels_.columns_in(panel),
                              .c = target,
                              .c_stride = layout_.row_strides[Output],
                              .addend = key != 0 ? target : nullptr,
                              .addend_stride = layout_.row_strides[Output]});
    }
  }

  void scale_rows(float* output, int64_t rows, const float* factors) const {
    const int64_t stride = layout_.row_strides[Output];
    vector_.map_block({ElementOp::Mul}, {{output, stride}, {factors, 1, true}, output, stride, rows, layout_.width});
  }

  /// Zero weights still give NaN against a value that is not finite.
  void attend_to_nothing(float* output) {
    if (empty_row_ != nullptr) {
      std::copy_n(empty_row_, layout_.width, output);
      return;
    }
    std::fill_n(output, layout_.width, 0.0F);
    for (int64_t key = 0; key < layout_.keys; ++key) {
      const float* row = value_.data + key * value_.row_stride;
      for (int64_t column = 0; column < layout_.width; ++column)
        output[column] += 0.0F * row[column * value_.column_stride];
    }
    empty_row_ = output;
  }

  const FusedAttention& op_;
  const AttentionLayout& layout_;
  const VectorKernels& vector_;
  PanelLayout key_panels_;
  PanelLayout value_panels_;
  int64_t key_tile_ = kKeyTile;
  int64_t score_stride_;
  const float* query_;
  const float* mask_;
  StridedMatrix key_;
  StridedMatrix value_;
  float* output_;
  float* packed_keys_ = nullptr;
  float* packed_values_ = nullptr;
  float* scores_;
  const float* empty_row_ = nullptr;
  float maxima_[kQueryTile];
  float sums_[kQueryTile];
  float corrections_[kQueryTile];
};

}  // namespace

Launch bind_kernel(const FusedAttention& op, const Machine& machine, const Operands& operands) {
  const AttentionLayout layout(op, operands);
  if (layout.keys == 0) return Launch::reference(op, operands);
  const int64_t heads = layout.heads.outer_count(0);
  const int64_t tiles = divide_up(layout.queries, kQueryTile);
  // Each part of a head packs the keys and values again, so heads are cut only when there are too few for the threads.
  const int64_t threads = machine.pool->threads();
  const int64_t parts = heads % threads == 0 ? 1 : std::min(tiles, divide_up(4 * threads, heads));
  const double cost = static_cast<double>((divide_up(layout.queries, parts) + 8) * layout.keys) *
                      (0.5 + 0.02 * static_cast<double>(layout.depth + layout.width));
  return {[=, &op, &machine](Tensor& /*scratch*/) {
    machine.pool->run_ranges(heads * parts, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        HeadWorker worker(op, layout, machine.vector, operands, task / parts);
        for (int64_t tile = tiles * (task % parts) / parts; tile < tiles * (task % parts + 1) / parts; ++tile) {
          const int64_t first = tile * kQueryTile;
          worker.attend(first, std::min(kQueryTile, layout.queries - first));
        }
      }
    });
  }};
}

}  // namespace turnout::cpu
