#include "ops/tensor/pad.h"

#include <algorithm>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

constexpr OperatorRow kPadOperators[] = {
    {"Pad", 1, {1, 4}, 1, make<Pad>},
};

}  // namespace

OperatorTable pad_operators() { return kPadOperators; }

Pad::Pad(NodeReader& node) : mode(node.choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"})) {
  if (node.opset() < 11) {
    node.move_integers_to_input(node.opset() < 2 ? "paddings" : "pads", 1);
    if (node.has("value")) node.set_input(2, make_scalar(node.real("value")));
  }
  require(node.has_input(1), ErrorCode::InvalidGraph, "the pads are required");
}

void Pad::infer(Inference& node) const {
  require_type(node, 1, Types::Index);
  // A value that was an attribute is a float, whatever the data holds.
  require(!node.has_input(2) || node.type(2) == node.type(0) || node.type(2) == DataType::Float32,
          ErrorCode::InvalidGraph, "the value must have the type of the input");
  if (node.has_input(2) && node.input(2).static_size().value_or(0) != 0) require_scalar(node, 2);
  Dims shape = node.has_input(3) || node.input(0).shape ? node.shape(0) : fresh_dims(list_length(node, 1) / 2);
  const auto written_axes = node.has_input(3) ? known_integers(node, 3) : first_axes(shape.size());
  if (!written_axes) return node.set_shape(0, fresh_dims(shape.size()));
  const std::vector<size_t> axes = normalize_axes(*written_axes, shape.size());
  if (node.input(1).static_size()) {
    require_equal(static_cast<int64_t>(list_length(node, 1)), 2 * std::ssize(axes),
                  "the number of pads and twice the number of axes");
  }
  const std::optional<Dims> pads = node.elements(1);
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = pads ? shape[axes[i]] + (*pads)[i] + (*pads)[i + axes.size()] : Dim::fresh();
  }
  node.set_shape(0, std::move(shape));
}

int64_t Pad::repeated(int64_t position, int64_t count) const {
  require(count > 0, ErrorCode::InvalidArgument, "an empty axis can only be padded with a constant");
  if (mode == PadMode::Edge || count == 1) return std::clamp<int64_t>(position, 0, count - 1);
  const int64_t period = mode == PadMode::Wrap ? count : 2 * (count - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < count ? phase : period - phase;
}

std::vector<int64_t> Pad::source_indices(int64_t size, int64_t before, int64_t after, int64_t length) const {
  const int64_t first = -std::clamp<int64_t>(before, -size, 0);
  const int64_t count = size - first + std::clamp<int64_t>(after, -size, 0);
  std::vector<int64_t> indices(length);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t position = i - std::max<int64_t>(before, 0);
    if (position >= 0 && position < count) {
      indices[i] = first + position;
    } else {
      indices[i] = mode == PadMode::Constant ? kOutside : first + repeated(position, count);
    }
  }
  return indices;
}

std::vector<AxisMap> Pad::source_maps(const Operands& operands) const {
  const Tensor& x = operands.input(0);
  const size_t rank = x.shape().size();
  const std::vector<int64_t> pads = to_integers(operands.input(1));
  const Tensor* listed = operands.optional_input(3);
  const std::vector<size_t> axes = normalize_axes(listed != nullptr ? to_integers(*listed) : first_axes(rank), rank);
  std::vector<AxisMap> maps(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t before = pads[i];
    const int64_t after = pads[i + axes.size()];
    if (before == 0 && after == 0) continue;
    maps[axes[i]] = source_indices(x.shape()[axes[i]], before, after, operands.output().shape()[axes[i]]);
  }
  return maps;
}

void Pad::evaluate(const Operands& operands) const {
  const Tensor& x = operands.input(0);
  const Tensor* value = operands.optional_input(2);
  const Tensor filler = value != nullptr && value->size() != 0 ? converted(*value, x.type()) : zeros(x.type(), {});
  copy_mapped(x, source_maps(operands), &filler, operands.output());
}

}  // namespace turnout
