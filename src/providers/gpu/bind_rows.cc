#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "providers/gpu/binders.h"
#include "providers/gpu/sources.h"

namespace turnout::gpu {
namespace {

/// Rows of kernels/rows.cl.
struct Rows {
  int64_t groups() const { return divide_up(count, kGroupSize / team_size.value); }

  Nest rows;
  PerAxis row_strides;
  Nest elements;
  PerAxis element_strides;
  int32_t count;
  int32_t length;
  Divisor team_size;
  Divisor member_step;
};

int64_t power_of_two_for(int64_t wanted, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(wanted, 1, most))));
}

/// The rows that run along the folded axes of a contiguous tensor.
Rows rows_of(const Shape& shape, const std::vector<bool>& is_folded) {
  const auto part = [&](bool folded) {
    Shape sizes = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) sizes[axis] = is_folded[axis] == folded ? shape[axis] : 1;
    return LoopNest(sizes, {contiguous_strides(shape)});
  };
  const LoopNest rows = part(false);
  const LoopNest elements = part(true);
  const int64_t count = rows.outer_count(0);
  const int64_t length = elements.outer_count(0);
  // Up to 32 contiguous rows side by side make whole cache lines. A member takes at least four elements, since the
  // team's barriers cost more than those.
  const int64_t side_by_side = rows.strides[0].back() == 1 ? power_of_two_for(rows.sizes.back(), 32) : 1;
  const int64_t team_size = power_of_two_for(length / 4, kGroupSize / side_by_side);
  return {Nest(rows.sizes),     PerAxis(rows.strides[0]),
          Nest(elements.sizes), PerAxis(elements.strides[0]),
          narrow(count),        narrow(length),
          Divisor(team_size),   Divisor(side_by_side > 1 ? kGroupSize / team_size : 1)};
}

Rows rows_of(const Shape& shape, size_t first, size_t last) {
  std::vector<bool> is_folded(shape.size());
  for (size_t axis = first; axis < last; ++axis) is_folded[axis] = true;
  return rows_of(shape, is_folded);
}

Launch bind_reduction(ReduceKind kind, const Rows& rows, GpuDevice& device, const Operands& operands) {
  using enum ReduceKind;
  const Fold fold = kind == Max    ? Fold::Maximum
                    : kind == Min  ? Fold::Minimum
                    : kind == Prod ? Fold::Multiply
                                   : Fold::Add;
  const int power = kind == L1 ? 1 : kind == L2 || kind == SumSquare ? 2 : 0;
  Call call(device, source_of("reduction", operands.output().type()), rows.groups());
  call.tensor(operands.input(0)).tensor(operands.output()).value(rows).value(fold).integer(power);
  return call.value(kind == Mean ? static_cast<float>(rows.length) : 1.0F).integer(kind == L2).launch();
}

}  // namespace

Launch bind_kernel(const Reduce& op, GpuDevice& device, const Operands& operands) {
  const Shape& shape = operands.input(0).shape();
  const Rows rows = rows_of(shape, op.reduced_axes(shape.size(), operands.optional_input(1)));
  return bind_reduction(op.kind, rows, device, operands);
}

Launch bind_kernel(const GlobalPool& op, GpuDevice& device, const Operands& operands) {
  const Shape& shape = operands.input(0).shape();
  const ReduceKind kind = op.kind == PoolKind::Max ? ReduceKind::Max : ReduceKind::Mean;
  return bind_reduction(kind, rows_of(shape, 2, shape.size()), device, operands);
}

Launch bind_kernel(const Softmax& op, GpuDevice& device, const Operands& operands) {
  const Tensor& y = operands.output();
  const size_t first = normalize_axis(op.axis, y.shape().size());
  const Rows rows = rows_of(y.shape(), first, op.spans_trailing_axes ? y.shape().size() : first + 1);
  Call call(device, source_of(op.kind == SoftmaxKind::LogSoftmax ? "log_softmax" : "softmax", y.type()), rows.groups());
  return call.tensor(operands.input(0)).tensor(y).value(rows).launch();
}

Launch bind_kernel(const LayerNormalization& op, GpuDevice& device, const Operands& operands) {
  const Tensor& y = operands.output();
  const Tensor* bias = operands.optional_input(2);
  const Rows rows = rows_of(y.shape(), normalize_axis(op.axis, y.shape().size()), y.shape().size());
  const LoopNest all(y.shape(), {broadcast_strides(operands.input(1).shape(), y.shape()),
                                 broadcast_strides(bias != nullptr ? bias->shape() : Shape(), y.shape())});
  Call call(device, source_of("layer_normalization", y.type()), rows.groups());
  call.tensor(operands.input(0)).tensor(operands.input(1)).tensor(bias).tensor(y).value(rows).value(Nest(all.sizes));
  return call.value(PerAxis(all.strides[0])).value(PerAxis(all.strides[1])).value(op.epsilon).launch();
}

}  // namespace turnout::gpu
