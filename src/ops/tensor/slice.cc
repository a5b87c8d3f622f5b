#include "ops/tensor/slice.h"

#include <algorithm>

#include "ops/common/checks.h"
#include "ops/common/copy.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Exporters write "to the end" as the largest or smallest int64. No axis is this long, and sums of it do not overflow.
constexpr int64_t kFarthest = int64_t{1} << 60;

/// Counts a bound from the end if it is negative, and keeps it within `least` and `most`.
Dim clamp_bound(const Dim& bound, const Dim& size, int64_t least, const Dim& most) {
  if (bound.is_constant() && bound.value() >= kFarthest) return most;
  if (bound.is_constant() && bound.value() <= -kFarthest) return min(least, most);
  if (bound == size) return most;
  if (bound.is_provably_nonnegative()) return min(bound, most);
  // Its sign is unknown, so only the range is.
  if (!bound.is_constant()) return min(Dim::fresh() + least, most);
  const Dim counted = max(bound + size, least);
  return most == size ? counted : min(counted, most);
}

struct Stretch {
  Stretch(const Dim& size, const Dim& start, const Dim& end, int64_t written_step)
      : step(std::clamp(written_step, -kFarthest, kFarthest)) {
    require(step != 0, ErrorCode::InvalidArgument, "a step may not be 0");
    const Dim most = step > 0 ? size : size - 1;
    first = clamp_bound(start, size, 0, most);
    // onnxruntime reads the largest integer as "to the end" going backwards too, and converters rely on that.
    const bool is_open = step < 0 && (end == INT64_MAX || end == INT32_MAX);
    const Dim last = is_open ? min(-1, most) : clamp_bound(end, size, step > 0 ? 0 : -1, most);
    const Dim distance = step > 0 ? last - first : first - last;
    // A size is never negative, even where its expression does not show that.
    count = ceil_div(distance == size ? size : max(distance, 0), std::abs(step));
  }

  int64_t step;
  Dim first;
  Dim count;
};

void track_stretch(Inference& node, const Stretch& stretch) {
  const std::optional<Dims> all = tracked_elements(node.input(0));
  if (!all || !stretch.first.is_constant() || !stretch.count.is_constant()) return;
  Dims chosen;
  for (int64_t i = 0; i < stretch.count.value(); ++i)
    chosen.push_back((*all)[stretch.first.value() + i * stretch.step]);
  node.set_elements(0, std::move(chosen));
}

constexpr OperatorRow kSliceOperators[] = {
    {"Slice", 1, {1, 5}, 1, make<Slice>},
    {"Split", 1, {1, 2}, {1, Arity::kAny}, make<Split>},
};

}  // namespace

OperatorTable slice_operators() { return kSliceOperators; }

Slice::Slice(NodeReader& node) {
  if (node.opset() < 10) {
    node.move_integers_to_input("starts", 1);
    node.move_integers_to_input("ends", 2);
    node.move_integers_to_input("axes", 3);
  }
  require(node.has_input(1) && node.has_input(2), ErrorCode::InvalidGraph, "starts and ends are required");
}

void Slice::infer(Inference& node) const {
  for (size_t i = 1; i < node.input_count(); ++i) require_type(node, i, Types::Index);
  Dims shape = node.shape(0);
  const bool has_length = node.input(1).static_size().has_value();
  std::optional<std::vector<int64_t>> written_axes;
  if (node.has_input(3)) {
    written_axes = known_integers(node, 3);
  } else if (has_length) {
    written_axes = first_axes(list_length(node, 1));
  }
  if (!written_axes) return node.set_shape(0, fresh_dims(shape.size()));
  const std::vector<size_t> axes = normalize_axes(*written_axes, shape.size());
  for (const size_t list : {1, 2, 4}) {
    if (node.has_input(list) && node.input(list).static_size()) {
      require_equal(static_cast<int64_t>(list_length(node, list)), std::ssize(axes), "the numbers of bounds and axes");
    }
  }
  const std::optional<Dims> starts = node.elements(1);
  const std::optional<Dims> ends = node.elements(2);
  const auto steps = node.has_input(4) ? known_integers(node, 4) : std::vector<int64_t>(axes.size(), 1);
  std::optional<Stretch> stretch;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (starts && ends && steps) stretch.emplace(shape[axes[i]], (*starts)[i], (*ends)[i], (*steps)[i]);
    shape[axes[i]] = stretch ? stretch->count : Dim::fresh();
  }
  node.set_shape(0, shape);
  if (stretch && shape.size() == 1) track_stretch(node, *stretch);
}

BoxLayout Slice::source_box(const Operands& operands) const {
  const Tensor& x = operands.input(0);
  const std::vector<int64_t> starts = to_integers(operands.input(1));
  const std::vector<int64_t> ends = to_integers(operands.input(2));
  const auto list = [&](size_t index, const std::vector<int64_t>& fallback) {
    return operands.optional_input(index) != nullptr ? to_integers(operands.input(index)) : fallback;
  };
  const std::vector<size_t> axes = normalize_axes(list(3, first_axes(starts.size())), x.shape().size());
  const std::vector<int64_t> steps = list(4, std::vector<int64_t>(axes.size(), 1));
  BoxLayout from = {contiguous_strides(x.shape())};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Stretch stretch(x.shape()[axes[i]], starts[i], ends[i], steps[i]);
    from.offset += stretch.first.value() * from.strides[axes[i]];
    if (stretch.count != 1) from.strides[axes[i]] *= stretch.step;
  }
  return from;
}

void Slice::evaluate(const Operands& operands) const {
  copy_box(operands.output().shape(), operands.input(0), source_box(operands), operands.output());
}

Split::Split(NodeReader& node) : axis(node.integer("axis", 0)), last_may_be_smaller(node.opset() >= 18) {
  if (node.opset() < 13) node.move_integers_to_input("split", 1);
  const auto count = static_cast<int64_t>(node.output_count());
  require(node.integer("num_outputs", count) == count, ErrorCode::InvalidGraph,
          "num_outputs must be the number of outputs, which is {}", count);
}

Dims Split::part_sizes(const Inference& node, const Dim& total) const {
  const auto count = static_cast<int64_t>(node.output_count());
  if (node.has_input(1) && node.input(1).static_size() != 0) {
    require_type(node, 1, Types::Index);
    require_shape(node, 1, {count});
    if (const auto sizes = known_integers(node, 1)) return to_dims(*sizes);
    return node.elements(1).value_or(fresh_dims(count));
  }
  Dims sizes(count, last_may_be_smaller ? ceil_div(total, count) : floor_div(total, count));
  if (last_may_be_smaller) sizes.back() = total - sizes.back() * (count - 1);
  return sizes;
}

void Split::infer(Inference& node) const {
  Dims shape = node.shape(0);
  const size_t cut = normalize_axis(axis, shape.size());
  const Dim total = shape[cut];
  const Dims sizes = part_sizes(node, total);
  Dim sum = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    sum = sum + sizes[i];
    shape[cut] = sizes[i];
    node.set_shape(i, shape);
  }
  require_equal(sum, total, "the sum of the parts and the size of the axis");
}

void Split::evaluate(const Operands& operands) const {
  split(operands.input(0), normalize_axis(axis, operands.input(0).shape().size()), operands.outputs);
}

}  // namespace turnout
