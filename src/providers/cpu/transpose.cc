#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

constexpr size_t kSource = 0;
constexpr size_t kTarget = 1;

/// The innermost axis stays, so whole runs are copied.
Launch bind_runs(const LoopNest& nest, const Machine& machine, const Operands& operands) {
  const auto width = static_cast<int64_t>(element_size(operands.input(0).type()));
  const int64_t run_bytes = nest.sizes.back() * width;
  const int64_t runs = nest.sizes[nest.rank() - 2];
  const int64_t step = nest.strides[kSource][nest.rank() - 2] * width;
  return {[=, &machine](Tensor& /*scratch*/) {
    machine.pool->run_ranges(nest.outer_count(2), kStreamingCost * static_cast<double>(runs * nest.sizes.back()),
                             [&](int64_t begin, int64_t end) {
                               std::byte* target = operands.output().data<std::byte>() + begin * runs * run_bytes;
                               for (int64_t outer = begin; outer < end; ++outer) {
                                 const std::byte* source =
                                     operands.input(0).data<std::byte>() + nest.outer_offset(kSource, outer, 2) * width;
                                 for (int64_t run = 0; run < runs; ++run, target += run_bytes)
                                   std::memcpy(target, source + run * step, run_bytes);
                               }
                             });
  }};
}

/// Matrices are transposed between the axis that is contiguous in the source and the one that is in the target.
Launch bind_matrices(LoopNest nest, const Machine& machine, const Operands& operands) {
  const size_t rank = nest.rank();
  const size_t contiguous = std::ranges::find(nest.strides[kSource], 1) - nest.strides[kSource].begin();
  std::swap(nest.sizes[contiguous], nest.sizes[rank - 2]);
  for (Strides& strides : nest.strides) std::swap(strides[contiguous], strides[rank - 2]);
  const int64_t rows = nest.sizes[rank - 1];
  const int64_t columns = nest.sizes[rank - 2];
  const int64_t source_stride = nest.strides[kSource][rank - 1];
  const int64_t target_stride = nest.strides[kTarget][rank - 2];
  // Blocks that fit in L2, whatever the matrix's proportions.
  constexpr int64_t kBlockSize = 128 * 128;
  const int64_t block_rows = std::min(rows, round_up(kBlockSize / std::min<int64_t>(columns, 128), 16));
  const int64_t block_columns = round_up(divide_up(kBlockSize, block_rows), 16);
  const int64_t across = divide_up(columns, block_columns);
  const int64_t blocks = across * divide_up(rows, block_rows);
  const double cost = 2 * kStreamingCost * static_cast<double>(block_rows * std::min(columns, block_columns));
  return {[=, &machine](Tensor& /*scratch*/) {
    machine.pool->run_ranges(nest.outer_count(2) * blocks, cost, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item % blocks / across * block_rows;
        const int64_t column = item % across * block_columns;
        const float* source = operands.input(0).data<float>() + nest.outer_offset(kSource, item / blocks, 2);
        float* target = operands.output().data<float>() + nest.outer_offset(kTarget, item / blocks, 2);
        machine.vector.transpose(source + row * source_stride + column, source_stride, std::min(block_rows, rows - row),
                                 std::min(block_columns, columns - column), target + column * target_stride + row,
                                 target_stride);
      }
    });
  }};
}

}  // namespace

Launch bind_kernel(const Transpose& op, const Machine& machine, const Operands& operands) {
  const Tensor& x = operands.input(0);
  const Shape& shape = operands.output().shape();
  const LoopNest nest(shape,
                      {permuted(contiguous_strides(x.shape()), op.order(shape.size())), contiguous_strides(shape)});
  if (nest.rank() == 1) return Launch::view();
  if (x.type() == DataType::String) return Launch::reference(op, operands);
  if (nest.strides[kSource].back() == 1) return bind_runs(nest, machine, operands);
  return element_size(x.type()) == sizeof(float) ? bind_matrices(nest, machine, operands)
                                                 : Launch::reference(op, operands);
}

}  // namespace turnout::cpu
