#include "ops/math/reduction.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/scalar_math.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

std::vector<bool> mark_axes(const Reduce& op, size_t rank, std::span<const int64_t> axes) {
  std::vector<bool> reduced(rank, axes.empty() && !op.noop_with_empty_axes);
  for (const int64_t axis : axes) reduced[normalize_axis(axis, rank)] = true;
  return reduced;
}

/// The largest or the lowest value of a type, which is the minimum or the maximum of no elements.
template <typename T>
T extreme(DataType type, bool largest) {
  if constexpr (std::is_floating_point_v<T>) {
    return largest ? std::numeric_limits<T>::infinity() : -std::numeric_limits<T>::infinity();
  } else {
    const bool is_signed = is_signed_integer(type);
    const auto most = static_cast<T>(UINT64_MAX >> (64 - 8 * element_size(type) + (is_signed ? 1 : 0)));
    if (largest) return most;
    return is_signed ? ~most : 0;
  }
}

/// Folds the input's elements into the results that they belong to.
template <typename T>
struct Folding {
  Folding(const Tensor& input, const Shape& kept, Tensor& output)
      : elements(converted<T>(input)),
        nest(input.shape(), {broadcast_strides(kept, input.shape())}),
        results(output.values<T>()) {}

  /// `step` takes the result so far, an element, and the result's offset.
  template <typename Step>
  void fold(T start, const Step& step) const {
    std::fill(results.begin(), results.end(), start);
    const T* x = elements.data<T>();
    const int64_t stride = nest.strides[0].back();
    nest.for_each_row([&](const int64_t* offsets) {
      for (int64_t i = 0, o = offsets[0]; i < nest.sizes.back(); ++i, o += stride)
        results[o] = step(results[o], *x++, o);
    });
  }

  Tensor elements;
  LoopNest nest;
  std::span<T> results;
};

void log_sum_exp(const Folding<double>& folding) {
  folding.fold(-std::numeric_limits<double>::infinity(),
               [](double most, double x, int64_t) { return larger(most, x); });
  std::vector<double> shifts(folding.results.begin(), folding.results.end());
  for (double& shift : shifts) shift = std::isfinite(shift) ? shift : 0;
  folding.fold(0, [&](double sum, double x, int64_t o) { return sum + std::exp(x - shifts[o]); });
  for (size_t o = 0; o < shifts.size(); ++o) folding.results[o] = std::log(folding.results[o]) + shifts[o];
}

template <typename T>
void reduce(ReduceKind kind, const Tensor& input, const Shape& kept, Tensor& output) {
  using enum ReduceKind;
  Tensor work = workspace<T>(output);
  const Folding<T> folding(input, kept, work);
  if (kind == Max) folding.fold(extreme<T>(input.type(), false), [](T r, T x, int64_t) { return larger(r, x); });
  if (kind == Min) folding.fold(extreme<T>(input.type(), true), [](T r, T x, int64_t) { return smaller(r, x); });
  if (kind == Prod) folding.fold(1, [](T r, T x, int64_t) { return wrapping_multiply(r, x); });
  if (kind == L1) folding.fold(0, [](T r, T x, int64_t) { return wrapping_add(r, magnitude(x)); });
  if (kind == Sum || kind == Mean || kind == LogSum)
    folding.fold(0, [](T r, T x, int64_t) { return wrapping_add(r, x); });
  if (kind == SumSquare || kind == L2) {
    folding.fold(0, [](T r, T x, int64_t) { return wrapping_add(r, wrapping_multiply(x, x)); });
  }
  const int64_t count = input.size() / output.size();
  if (kind == Mean && (count != 0 || std::is_floating_point_v<T>)) {
    for (T& result : folding.results) result /= static_cast<T>(count);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (kind == LogSumExp) log_sum_exp(folding);
    for (T& result : folding.results)
      result = kind == L2 ? std::sqrt(result) : kind == LogSum ? std::log(result) : result;
  }
  store(work, output);
}

template <ReduceKind kKind>
constexpr OperatorRow reduce_row(std::string_view name) {
  return {name, 1, {1, 2}, 1, make<Reduce, kKind>};
}

constexpr OperatorRow kReductionOperators[] = {
    reduce_row<ReduceKind::L1>("ReduceL1"),         reduce_row<ReduceKind::L2>("ReduceL2"),
    reduce_row<ReduceKind::LogSum>("ReduceLogSum"), reduce_row<ReduceKind::LogSumExp>("ReduceLogSumExp"),
    reduce_row<ReduceKind::Max>("ReduceMax"),       reduce_row<ReduceKind::Mean>("ReduceMean"),
    reduce_row<ReduceKind::Min>("ReduceMin"),       reduce_row<ReduceKind::Prod>("ReduceProd"),
    reduce_row<ReduceKind::Sum>("ReduceSum"),       reduce_row<ReduceKind::SumSquare>("ReduceSumSquare"),
};

}  // namespace

OperatorTable reduction_operators() { return kReductionOperators; }

Reduce::Reduce(NodeReader& node, ReduceKind kind)
    : kind(kind), keep_dims(node.flag("keepdims", true)), noop_with_empty_axes(node.flag("noop_with_empty_axes")) {
  const bool axes_are_input = node.opset() >= (kind == ReduceKind::Sum ? 13 : 18);
  require(!axes_are_input || !node.has("axes"), ErrorCode::InvalidGraph,
          "at opset {} the axes are an input, not an attribute", node.opset());
  node.move_integers_to_input("axes", 1);
}

std::vector<bool> Reduce::reduced_axes(size_t rank, const Tensor* axes) const {
  return mark_axes(*this, rank, axes != nullptr ? to_integers(*axes) : std::vector<int64_t>());
}

void Reduce::infer(Inference& node) const {
  require_type(node, 0, kind == ReduceKind::Max || kind == ReduceKind::Min ? Types::NumericOrBool : Types::Numeric);
  const auto axes = node.has_input(1) ? known_integers(node, 1) : std::vector<int64_t>();
  if (axes && axes->empty() && !noop_with_empty_axes && !keep_dims) return node.set_shape(0, {});
  const Dims& input = node.shape(0);
  if (!axes) {
    // Without keep_dims the rank is unknown too, as an axis may be listed twice.
    if (keep_dims) node.set_shape(0, fresh_dims(input.size()));
    return;
  }
  const std::vector<bool> reduced = mark_axes(*this, input.size(), *axes);
  Dims shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (!reduced[axis] || keep_dims) shape.push_back(reduced[axis] ? Dim(1) : input[axis]);
  }
  node.set_shape(0, std::move(shape));
}

void Reduce::evaluate(const Operands& operands) const {
  const Tensor& x = operands.input(0);
  Shape kept = x.shape();
  const std::vector<bool> reduced = reduced_axes(kept.size(), operands.optional_input(1));
  for (size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = reduced[axis] ? 1 : kept[axis];
  if (is_floating(x.type()) || kind == ReduceKind::L2 || kind == ReduceKind::LogSum || kind == ReduceKind::LogSumExp) {
    reduce<double>(kind, x, kept, operands.output());
  } else if (x.type() == DataType::UInt64) {
    reduce<uint64_t>(kind, x, kept, operands.output());
  } else {
    reduce<int64_t>(kind, x, kept, operands.output());
  }
}

}  // namespace turnout
