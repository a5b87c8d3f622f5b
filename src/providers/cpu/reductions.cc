#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

/// A tensor as [outer, length, inner], where the work runs along `length`.
struct Axes {
  Axes(const Shape& shape, size_t begin, size_t end)
      : outer(element_count(std::span(shape).first(begin))),
        length(element_count(std::span(shape).subspan(begin, end - begin))),
        inner(element_count(std::span(shape).subspan(end))) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Shares out whole rows if `inner` is 1, and else strips of columns.
void run_along(const Machine& machine, const Axes& axes, double element_cost,
               FunctionRef<void(int64_t first, int64_t count)> rows,
               FunctionRef<void(int64_t outer, int64_t column, int64_t count)> columns) {
  const double row_cost = element_cost * static_cast<double>(axes.length);
  if (axes.inner == 1) {
    return machine.pool->run_ranges(axes.outer, row_cost,
                                    [&](int64_t begin, int64_t end) { rows(begin, end - begin); });
  }
  constexpr int64_t kStrip = 128;
  const int64_t strips = divide_up(axes.inner, kStrip);
  machine.pool->run_ranges(axes.outer * strips, row_cost * static_cast<double>(std::min(axes.inner, kStrip)),
                           [&](int64_t begin, int64_t end) {
                             for (int64_t item = begin; item < end; ++item) {
                               const int64_t column = item % strips * kStrip;
                               columns(item / strips, column, std::min(kStrip, axes.inner - column));
                             }
                           });
}

Launch bind_reduction(Reduction reduction, const Axes& axes, const Machine& machine, const Operands& operands) {
  return {[=, &machine](Tensor& /*scratch*/) {
    const float* x = operands.input(0).data<float>();
    float* y = operands.output().data<float>();
    run_along(
        machine, axes, kStreamingCost,
        [&](int64_t first, int64_t count) {
          machine.vector.reduce_rows(reduction, x + first * axes.length, count, axes.length, y + first);
        },
        [&](int64_t outer, int64_t column, int64_t count) {
          machine.vector.reduce_columns(reduction, x + outer * axes.length * axes.inner + column, axes.length,
                                        axes.inner, count, y + outer * axes.inner + column);
        });
  }};
}

std::optional<Reduction> vector_reduction(ReduceKind kind) {
  switch (kind) {
      // clang-format off
    case ReduceKind::Sum: return Reduction::Sum;
    case ReduceKind::Mean: return Reduction::Mean;
    case ReduceKind::Max: return Reduction::Max;
    case ReduceKind::Min: return Reduction::Min;
    case ReduceKind::SumSquare: return Reduction::SumSquare;
    case ReduceKind::L1: return Reduction::L1;
    case ReduceKind::L2: return Reduction::L2;
    default: return std::nullopt;
      // clang-format on
  }
}

/// The reduced axes as one, unless a kept axis that is longer than 1 lies between them.
std::optional<Axes> as_one_axis(const Shape& shape, const std::vector<bool>& reduced) {
  size_t begin = 0;
  size_t end = shape.size();
  while (begin < end && (!reduced[begin] || shape[begin] == 1)) ++begin;
  while (begin < end && (!reduced[end - 1] || shape[end - 1] == 1)) --end;
  for (size_t axis = begin; axis < end; ++axis) {
    if (!reduced[axis] && shape[axis] != 1) return std::nullopt;
  }
  return Axes(shape, begin, end);
}

}  // namespace

Launch bind_kernel(const Reduce& op, const Machine& machine, const Operands& operands) {
  const Tensor& x = operands.input(0);
  const std::optional<Reduction> reduction = vector_reduction(op.kind);
  const std::optional<Axes> axes =
      as_one_axis(x.shape(), op.reduced_axes(x.shape().size(), operands.optional_input(1)));
  if (!reduction || !axes || x.size() == 0) return Launch::reference(op, operands);
  return bind_reduction(*reduction, *axes, machine, operands);
}

Launch bind_kernel(const GlobalPool& op, const Machine& machine, const Operands& operands) {
  const Tensor& x = operands.input(0);
  if (op.kind == PoolKind::Lp || x.size() == 0) return Launch::reference(op, operands);
  return bind_reduction(op.kind == PoolKind::Max ? Reduction::Max : Reduction::Mean,
                        Axes(x.shape(), 2, x.shape().size()), machine, operands);
}

Launch bind_kernel(const Softmax& op, const Machine& machine, const Operands& operands) {
  if (op.kind == SoftmaxKind::Hardmax) return Launch::reference(op, operands);
  const Shape& shape = operands.input(0).shape();
  const size_t axis = normalize_axis(op.axis, shape.size());
  const Axes axes(shape, axis, op.spans_trailing_axes ? shape.size() : axis + 1);
  const bool logarithm = op.kind == SoftmaxKind::LogSoftmax;
  return {[=, &machine](Tensor& /*scratch*/) {
    const float* x = operands.input(0).data<float>();
    float* y = operands.output().data<float>();
    run_along(
        machine, axes, 4 * kStreamingCost,
        [&](int64_t first, int64_t count) {
          machine.vector.softmax_rows(x + first * axes.length, count, axes.length, logarithm, y + first * axes.length);
        },
        [&](int64_t outer, int64_t column, int64_t count) {
          const int64_t start = outer * axes.length * axes.inner + column;
          machine.vector.softmax_columns(x + start, axes.length, axes.inner, count, logarithm, y + start);
        });
  }};
}

template <typename Norm>
static Launch bind_norm(const Norm& op, const Machine& machine, const Operands& operands) {
  const Shape& shape = operands.input(0).shape();
  const size_t axis = normalize_axis(op.axis, shape.size());
  const Axes axes(shape, axis, shape.size());
  const auto spans_a_row = [&](const Tensor* parameter) {
    if (parameter == nullptr) return true;
    const std::span<const int64_t> sizes = parameter->shape();
    return parameter->type() == DataType::Float32 && parameter->size() == axes.length &&
           element_count(sizes.last(std::min(sizes.size(), shape.size() - axis))) == axes.length;
  };
  const Tensor* scale = &operands.input(1);
  const Tensor* bias = operands.optional_input(2);
  if (scale->type() == DataType::Float32 && scale->shape().empty() && scale->data() != nullptr &&
      *scale->data<float>() == 1)
    scale = nullptr;
  if (operands.input(0).type() != DataType::Float32 || !spans_a_row(scale) || !spans_a_row(bias) ||
      operands.optional_output(1) != nullptr || operands.optional_output(2) != nullptr) {
    return Launch::reference(op, operands);
  }
  return {[=, &op, &machine](Tensor& /*scratch*/) {
    machine.pool->run_ranges(
        axes.outer, kStreamingCost * static_cast<double>(axes.length), [&](int64_t begin, int64_t end) {
          machine.vector.normalize_rows({.x = operands.input(0).data<float>() + begin * axes.length,
                                         .scale = scale != nullptr ? scale->data<float>() : nullptr,
                                         .bias = bias != nullptr ? bias->data<float>() : nullptr,
                                         .y = operands.output().data<float>() + begin * axes.length,
                                         .rows = end - begin,
                                         .length = axes.length,
                                         .epsilon = op.epsilon,
                                         .subtracts_mean = std::is_same_v<Norm, LayerNormalization>});
        });
  }};
}

Launch bind_kernel(const LayerNormalization& op, const Machine& machine, const Operands& operands) {
  return bind_norm(op, machine, operands);
}

Launch bind_kernel(const RmsNormalization& op, const Machine& machine, const Operands& operands) {
  return bind_norm(op, machine, operands);
}

Launch bind_kernel(const GroupNormalization& op, const Machine& machine, const Operands& operands) {
  const Shape& shape = operands.input(0).shape();
  const int64_t groups = op.groups.value_or(shape[1]);
  const int64_t length = element_count(std::span(shape).subspan(1)) / groups;
  const int64_t parameters = operands.input(1).size() / groups;
  if (operands.input(1).type() != DataType::Float32 || operands.input(2).type() != DataType::Float32)
    return Launch::reference(op, operands);
  return {[=, &op, &machine](Tensor& /*scratch*/) {
    const int64_t run = length / parameters;
    machine.pool->run_ranges(
        operands.output().size() / length, 2 * kStreamingCost * static_cast<double>(length),
        [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            float* y = operands.output().data<float>() + row * length;
            machine.vector.normalize_rows(
                {operands.input(0).data<float>() + row * length, nullptr, nullptr, y, 1, length, op.epsilon});
            for (int64_t i = row % groups * parameters; i < (row % groups + 1) * parameters; ++i, y += run) {
              const ElementFunction affine = {ElementOp::Affine, operands.input(1).data<float>()[i],
                                              operands.input(2).data<float>()[i]};
              machine.vector.map_block(affine, {{y}, {y}, y, 0, 1, run});
            }
          }
        });
  }};
}

}  // namespace turnout::cpu
