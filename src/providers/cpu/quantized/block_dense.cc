#include "providers/cpu/quantized/block_dense.h"

#include <cstring>

#include "base/arithmetic.h"
#include "ops/common/convert.h"
#include "ops/math/matmul.h"
#include "providers/cpu/halves.h"
#include "providers/cpu/narrow_product.h"
#include "tensor/narrow_types.h"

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
        parameters_(machine.vector, blocks_, op.format.columns),
        scale_type_(op.scale_type()),
        zero_point_type_(op.zero_points == nullptr                   ? DataType::Undefined
                         : op.zero_points->type() == DataType::UInt8 ? DataType::UInt8
                                                                     : DataType::Float32),
        usual_zero_points_(machine.vector.panel_width, static_cast<float>(1 << (op.format.bits - 1))) {}

  std::string_view name() const override { return op_.format.may_round_x ? "integer block dense" : "block dense"; }

 private:
  /// In floats.
  int64_t size_as(DataType type) const {
    return round_up(divide_up(parameters_.size() * static_cast<int64_t>(element_size(type)), 4), 16);
  }

  int64_t packed_size(const Shape& /*weights*/) const override {
    return words_.size() + size_as(scale_type_) + size_as(zero_point_type_);
  }

  void pack(const float* source, const Shape& /*weights*/, float* target) const override {
    ThreadPool& pool = *machine().pool;
    pool.run_ranges(words_.panels(), static_cast<double>(words_.offset(1)), [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        words_.pack_panels({source, 1, column_words_}, panel, panel + 1, target);
        if (op_.format.bits == 4)
          interleave_nibbles(target + words_.offset(panel), column_words_ * words_.width_of(panel));
      }
    });
    float* scales = target + words_.size();
    op_.scales->read_in_place([&](const std::byte* given) {
      if (is_half(scale_type_)) return pack_narrow<uint16_t>(pool, parameters_, given, true, scales);
      if (op_.scales->type() == scale_type_) return pack_narrow<float>(pool, parameters_, given, true, scales);
      parameters_.pack({converted<float>(op_.scales->load()).data<float>(), 1, blocks_}, scales);
    });
    for (int64_t panel = 0; !epilogue().scale.empty() && panel < parameters_.panels(); ++panel)
      parameters_.scale(panel, epilogue().scale.data(), scales);
    if (op_.zero_points == nullptr) return;
    const Tensor given = op_.zero_points->load();
    const Tensor zero_points = converted(op_.format.zero_points(&given), zero_point_type_);
    (zero_point_type_ == DataType::UInt8 ? pack_narrow<uint8_t> : pack_narrow<float>)(pool, parameters_,
                                                                                      zero_points.data(), true,
                                                                                      scales + size_as(scale_type_));
  }

  /// Narrow scales and zero points are widened into `scratch`, which has room for two panels of them.
  BlockPanel panel_at(const float* packed, int64_t panel, float* scratch) const {
    const int64_t width = parameters_.width_of(panel);
    const auto widened = [&](const float* all, DataType type, float* buffer) -> const float* {
      const void* start = reinterpret_cast<const std::byte*>(all) + parameters_.offset(panel) * element_size(type);
      if (type == DataType::Float32) return static_cast<const float*>(start);
      machine().vector.widen(type, start, blocks_ * width, buffer);
      return buffer;
    };
    const float* scales = packed + words_.size();
    const bool is_usual = zero_point_type_ == DataType::Undefined;
    return {.words = packed + words_.offset(panel),
            .scales = widened(scales, scale_type_, scratch),
            .zero_points = is_usual
                               ? usual_zero_points_.data()
                               : widened(scales + size_as(scale_type_), zero_point_type_, scratch + blocks_ * width),
            .zero_point_stride = is_usual ? 0 : width,
            .columns = words_.columns_in(panel),
            .bits = op_.format.bits,
            .block_size = op_.format.block_size,
            .blocks = blocks_};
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
    const int64_t row_levels = blocks_ * op_.format.block_size;
    const int64_t group_size = RoundedRows::group_size(op_.format.block_size);
    const int64_t groups = row_levels / group_size;
    const int64_t summaries_at = checked_multiply(rows, row_levels / 4);
    const bool goes_by_rows = !op_.format.may_round_x && rows <= kMaxUnexpandedRows;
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
      run_by_panels(machine(), words_, rows, depth, buffers.bias, buffers.y, finish, [&](const PanelPart& part) {
        float* scratch = thread_scratch((2 * blocks_ + kMaxExpandedDepth) * vector.panel_width);
        const BlockPanel panel = panel_at(buffers.weights, part.panel, scratch);
        if (op_.format.may_round_x)
          return vector.multiply_block_panel(
              {rounded_from(part.first_row), panel, part.rows, part.bias, part.y, columns});
        if (!goes_by_rows) {
          return multiply_expanded(vector, buffers.x + part.first_row * depth, depth, part,
                                   {panel.words + words_.offset(1), 4 * words_.offset(1)},
                                   scratch + 2 * blocks_ * vector.panel_width,
                                   [&](int64_t first, int64_t count, float* target) {
                                     vector.expand_block_panel(panel, first, count, target);
                                   });
        }
        for (int64_t row = 0; row < part.rows; ++row) {
          const float* scaled = buffers.scratch + (part.first_row + row) * scaled_size;
          vector.multiply_block_row({scaled, scaled + row_levels, panel, part.bias, part.y + row * columns});
        }
      });
    };
    return {run, op_.format.may_round_x ? summaries_at + 2 * rows * groups : goes_by_rows ? rows * scaled_size : 0};
  }

  const BlockDense& op_;
  int64_t blocks_;
  int64_t column_words_;
  PanelLayout words_;
  /// Of the scales, and of the zero points.
  PanelLayout parameters_;
  DataType scale_type_;
  /// Undefined if there are none but the usual one.
  DataType zero_point_type_;
  std::vector<float> usual_zero_points_;
};

}  // namespace

DataType BlockDense::scale_type() const { return is_half(scales->type()) ? scales->type() : DataType::Float32; }

Dims BlockDense::product_shape(const Dims& x, const Dims& /*weights*/) const {
  return matmul_shape(x, {format.depth, format.columns});
}

std::unique_ptr<Kernel> BlockDense::make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const {
  return make_weighted_kernel<BlockDenseKernel>(*this, node, machine, weights);
}

}  // namespace turnout::cpu
