#include "ops/tensor/reshape.h"

#include <algorithm>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

Dim product_without_zeros(const Dims& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = dim == 0 ? result : result * dim;
  return result;
}

/// What -1 stands for, where `others` has a 1 in its place.
Dim remaining_size(const Dims& input, const Dims& others) {
  const Dim known = product(others);
  // The zeros cancel, so that an empty batch gets the sizes that any other batch would.
  if (known == 0) return floor_div(product_without_zeros(input), product_without_zeros(others));
  return floor_div(product(input), known);
}

struct Squeeze final : Operator {
  explicit Squeeze(NodeReader& node) {
    if (node.opset() < 13) node.move_integers_to_input("axes", 1);
  }

  Traits traits() const override { return {.shape_inputs = 0b10, .is_view = true}; }

  void infer(Inference& node) const override {
    Dims shape = node.shape(0);
    const auto axes = node.has_input(1) ? known_integers(node, 1) : std::vector<int64_t>();
    if (!axes) {
      const size_t count = list_length(node, 1);
      require_least_rank(shape, count);
      return node.set_shape(0, fresh_dims(shape.size() - count));
    }
    if (axes->empty()) {
      if (!to_shape(shape)) Inference::give_up();
      std::erase(shape, Dim(1));
    }
    Dims kept;
    std::vector<bool> dropped(shape.size());
    for (const int64_t axis : *axes) dropped[normalize_axis(axis, shape.size())] = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!dropped[axis]) {
        kept.push_back(shape[axis]);
      } else if (provably_differ(shape[axis], 1)) {
        fail(ErrorCode::InvalidArgument, "axis {} of shape {} must have size 1", axis, to_string(shape));
      }
    }
    set_view_shape(node, std::move(kept));
  }
};

struct Flatten final : Operator {
  explicit Flatten(NodeReader& node) : axis(node.integer("axis", 1)) {}

  Traits traits() const override { return {.is_view = true}; }

  void infer(Inference& node) const override {
    if (!node.input(0).shape) return node.set_shape(0, fresh_dims(2));
    const std::span<const Dim> shape = node.shape(0);
    const size_t cut = axis == std::ssize(shape) ? shape.size() : normalize_axis(axis, shape.size());
    set_view_shape(node, {product(shape.first(cut)), product(shape.subspan(cut))});
  }

  int64_t axis;
};

struct ShapeOf final : Operator {
  explicit ShapeOf(NodeReader& node) : start(node.integer("start", 0)), end(node.integer("end", INT64_MAX)) {}

  Traits traits() const override { return {.reads_only_shapes = true}; }

  template <typename T>
  std::vector<T> selected(const std::vector<T>& shape) const {
    const int64_t rank = std::ssize(shape);
    const auto position = [rank](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
    return {shape.begin() + position(start), shape.begin() + std::max(position(start), position(end))};
  }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Int64);
    if (!node.input(0).shape) return node.set_shape(0, fresh_dims(1));
    Dims sizes = selected(node.shape(0));
    node.set_shape(0, {std::ssize(sizes)});
    node.set_elements(0, std::move(sizes));
  }

  void evaluate(const Operands& operands) const override {
    const Shape sizes = selected(operands.input(0).shape());
    std::copy(sizes.begin(), sizes.end(), operands.output().data<int64_t>());
  }

  int64_t start;
  int64_t end;
};

struct Size final : Operator {
  Traits traits() const override { return {.reads_only_shapes = true}; }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Int64);
    node.set_shape(0, {});
    node.set_elements(0, {product(node.shape(0))});
  }

  void evaluate(const Operands& operands) const override {
    *operands.output().data<int64_t>() = operands.input(0).size();
  }
};

constexpr OperatorRow kReshapeOperators[] = {
    {"Flatten", 1, 1, 1, make<Flatten>},
    {"Identity", 1, 1, 1, make<Identity>},
    {"Reshape", 1, {1, 2}, 1, make<Reshape>},
    {"Shape", 1, 1, 1, make<ShapeOf>},
    {"Size", 1, 1, 1, make<Size>},
    {"Squeeze", 1, {1, 2}, 1, make<Squeeze>},
    {"Unsqueeze", 1, {1, 2}, 1, make<Unsqueeze>},
};

}  // namespace

OperatorTable reshape_operators() { return kReshapeOperators; }

void Identity::infer(Inference& node) const { node.set_fact(0, without_constant(node.input(0))); }

void Identity::evaluate_dynamic(const DynamicOperands& operands) const { operands.outputs[0] = *operands.inputs[0]; }

Reshape::Reshape(NodeReader& node) : allow_zero(node.flag("allowzero")) {
  if (node.opset() < 5) node.move_integers_to_input("shape", 1);
  require(node.has_input(1), ErrorCode::InvalidGraph, "the new shape is required");
}

void Reshape::infer(Inference& node) const {
  const Dims written = listed_sizes(node, 1);
  const std::optional<Dims>& input = node.input(0).shape;
  const auto is_input_size = [&](const Dim& size) { return input && std::count(input->begin(), input->end(), size); };
  Dims shape = written;
  std::optional<size_t> open_axis;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& size = shape[axis];
    if (size == -1) {
      require(!open_axis, ErrorCode::InvalidArgument, "the new shape may hold only one -1");
      open_axis = axis;
      size = 1;
    } else if (size == 0 && !allow_zero) {
      require(!input || axis < input->size(), ErrorCode::InvalidArgument,
              "the 0 at position {} of the new shape copies an axis that the input lacks", axis);
      size = input ? (*input)[axis] : Dim::fresh();
    } else if (!size.is_constant() && !size.is_provably_nonnegative() && !is_input_size(size)) {
      size = Dim::fresh();
    }
  }
  if (open_axis) shape[*open_axis] = input ? remaining_size(*input, shape) : Dim::fresh();
  if (input && provably_differ(product(*input), product(shape))) {
    fail(ErrorCode::InvalidArgument, "the shape {} cannot be reshaped to {}", to_string(*input), to_string(written));
  }
  set_view_shape(node, std::move(shape));
}

Unsqueeze::Unsqueeze(NodeReader& node) {
  if (node.opset() < 13) node.move_integers_to_input("axes", 1);
  require(node.has_input(1), ErrorCode::InvalidGraph, "the axes are required");
}

void Unsqueeze::infer(Inference& node) const {
  Dims shape = node.shape(0);
  const size_t rank = shape.size() + list_length(node, 1);
  const std::optional<std::vector<int64_t>> written = known_integers(node, 1);
  if (!written) return node.set_shape(0, fresh_dims(rank));
  std::vector<size_t> axes = normalize_axes(*written, rank);
  std::sort(axes.begin(), axes.end());
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  set_view_shape(node, std::move(shape));
}

}  // namespace turnout
