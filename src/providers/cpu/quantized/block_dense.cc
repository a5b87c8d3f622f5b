#include "providers/cpu/quantized/block_dense.h"

#include <cstring>

#include "base/arithmetic.h"
#include "ops/common/convert.h"
#include "ops/math/matmul.h"
#include "providers/cpu/gemm_plan.h"
#include "providers/cpu/quantized/work_split.h"

namespace turnout::cpu {
namespace {

/// From nibbles in order, to bytes that each hold one of the first four and one of the last four.
void interleave_nibbles(float* words, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, words + i, sizeof(word));
    word = (word & 0xFF0000FF) | (word & 0x0000FF00) << 8 | (word >> 8 & 0x0000FF00);
    word = (word & 0xF00FF00F) | (word & 0x00F000F0) << 4 | (word >> 4 & 0x00F000F0);
    std::memcpy(words + i, &word, sizeof(word));
  }
}

class BlockDenseKernel final : public WeightedKernel {
 public:
  BlockDenseKernel(const BlockDense& op, const Machine& machine)
      : WeightedKernel(op, machine),
        op_(op),
        blocks_(op.format.blocks()),
        column_words_(blocks_ * op.format.block_size * op.format.bits / 32),
        words_(machine.vector, column_words_, op.format.columns),
        parameters_(machine.vector, blocks_, op.format.columns) {}

  std::string_view name() const override { return op_.format.may_round_x ? "integer block dense" : "block dense"; }

 private:
  int64_t packed_size(const Shape& /*weights*/) const override { return words_.size() + 2 * parameters_.size(); }

  void pack(const float* source, const Shape& /*weights*/, float* target) const override {
    words_.pack({source, 1, column_words_}, target);
    if (op_.format.bits == 4) interleave_nibbles(target, words_.size());
    float* scales = target + words_.size();
    parameters_.pack({converted<float>(op_.scales->load()).data<float>(), 1, blocks_}, scales);
    for (int64_t panel = 0; !epilogue().scale.empty() && panel < parameters_.panels(); ++panel)
      parameters_.scale(panel, epilogue().scale.data(), scales);
    const Tensor given = op_.zero_points != nullptr ? op_.zero_points->load() : Tensor();
    const Tensor zero_points = op_.format.zero_points(op_.zero_points != nullptr ? &given : nullptr);
    parameters_.pack({zero_points.data<float>(), 1, blocks_}, scales + parameters_.size());
  }

  BlockPanel panel_at(const float* packed, int64_t panel) const {
    const float* scales = packed + words_.size() + parameters_.offset(panel);
    return {
        packed + words_.offset(panel), scales, scales + parameters_.size(), words_.columns_in(panel), op_.format.bits,
        op_.format.block_size,         blocks_};
  }

  /// Expands the panel piece by piece, into the cache.
  void multiply_floats(const float* x, int64_t rows, int64_t piece, const BlockPanel& panel, const float* bias,
                       float* y) const {
    const VectorKernels& vector = machine().vector;
    const int64_t depth = op_.format.depth;
    float* expanded = thread_scratch(piece * vector.panel_width);
    for (int64_t first = 0; first < depth; first += piece) {
      const Segment segment = {first, std::min(piece, depth - first)};
      vector.expand_block_panel(panel, first, segment.length, expanded);
      vector.multiply_panel({.a = x,
                             .a_stride = depth,
                             .segments = {&segment, 1},
                             .panel = expanded,
                             .rows = rows,
                             .columns = panel.columns,
                             .c = y,
                             .c_stride = op_.format.columns,
                             .bias = first == 0 ? bias : nullptr,
                             .addend = first == 0 ? nullptr : y,
                             .addend_stride = op_.format.columns});
    }
  }

  /// Writes a row as BlockRowProduct wants it, and after that its sums.
  void scale_row(const float* x, float* target) const {
    const int64_t size = op_.format.block_size;
    std::fill(std::copy_n(x, op_.format.depth, target), target + blocks_ * size, 0.0F);
    machine().vector.reduce_rows(Reduction::Sum, target, blocks_, size, target + blocks_ * size);
    float factors[16];
    for (int k = 0; k < 16; ++k)
      factors[k] = 1 / static_cast<float>(1 << BlockRowProduct::place_of(k, op_.format.bits));
    machine().vector.map_block({ElementOp::Mul}, {{target, 16}, {factors}, target, 16, blocks_ * size / 16, 16});
  }

  Product bind_product(const Shape& /*x*/, const Shape& /*weights*/, const Shape& y) const override {
    const int64_t depth = op_.format.depth;
    const int64_t columns = op_.format.columns;
    const int64_t rows = element_count(y) / columns;
    // With few rows the expansion is most of the work, so it must stay in L1.
    const int64_t piece = rows <= 32 ? 64 : 512;
    const int64_t row_levels = blocks_ * op_.format.block_size;
    const int64_t group_size = RoundedRows::group_size(op_.format.block_size);
    const int64_t groups = row_levels / group_size;
    const int64_t summaries_at = checked_multiply(rows, row_levels / 4);
    // Expanding the weights takes as long as a few rows do on the codes.
    const bool goes_by_rows = !op_.format.may_round_x && rows <= 3;
    const int64_t scaled_size = row_levels + blocks_;
    const auto run = [=, this](const Buffers& buffers, const Finish& finish) {
      for (int64_t row = 0; goes_by_rows && row < rows; ++row)
        scale_row(buffers.x + row * depth, buffers.scratch + row * scaled_size);
      const VectorKernels& vector = machine().vector;
      const auto rounded_from = [&](int64_t row) {
        return RoundedRows{reinterpret_cast<int8_t*>(buffers.scratch) + row * row_levels,
                           buffers.scratch + summaries_at + 2 * row * groups};
      };
      if (op_.format.may_round_x) {
        machine().pool->run_ranges(
            rows, 2 * kStreamingCost * static_cast<double>(depth), [&](int64_t begin, int64_t end) {
              for (int64_t row = begin; row < end; ++row)
                vector.round_blocks(buffers.x + row * depth, depth, row_levels, group_size, rounded_from(row));
            });
      }
      const auto run_part = [&](const ProductPart& part) {
        for (int64_t index = part.first_panel; index < part.end_panel; ++index) {
          const BlockPanel panel = panel_at(buffers.weights, index);
          const float* bias = buffers.bias != nullptr ? buffers.bias + words_.first_column(index) : nullptr;
          float* target = buffers.y + part.first_row * columns + words_.first_column(index);
          if (op_.format.may_round_x) {
            vector.multiply_block_panel({rounded_from(part.first_row), panel, part.rows, bias, target, columns});
          } else if (goes_by_rows) {
            for (int64_t row = 0; row < part.rows; ++row) {
              const float* scaled = buffers.scratch + (part.first_row + row) * scaled_size;
              vector.multiply_block_row({scaled, scaled + row_levels, panel, bias, target + row * columns});
            }
          } else {
            multiply_floats(buffers.x + part.first_row * depth, part.rows, piece, panel, bias, target);
          }
        }
        const int64_t first = words_.first_column(part.first_panel);
        const int64_t count = std::min(columns, words_.first_column(part.end_panel)) - first;
        for (int64_t row = part.first_row; row < part.first_row + part.rows; ++row)
          finish_rows(vector, finish, row * columns + first, count, buffers.y);
      };
      run_in_parts(*machine().pool, 1, rows, words_.panels(), 0.01 * static_cast<double>(depth * columns), run_part);
    };
    return {run, op_.format.may_round_x ? summaries_at + 2 * rows * groups : goes_by_rows ? rows * scaled_size : 0};
  }

  const BlockDense& op_;
  int64_t blocks_;
  int64_t column_words_;
  PanelLayout words_;
  /// Of the scales, and of the zero points.
  PanelLayout parameters_;
};

}  // namespace

Dims BlockDense::product_shape(const Dims& x, const Dims& /*weights*/) const {
  return matmul_shape(x, {format.depth, format.columns});
}

std::unique_ptr<Kernel> BlockDense::make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const {
  return make_weighted_kernel<BlockDenseKernel>(*this, node, machine, weights);
}

}  // namespace turnout::cpu
