#include "kernels/gpu/device_cases.h"
#include "ops/common/convert.h"

namespace turnout::testing {
namespace {

DataType any_width(Builder& b) {
  b.magnitude = 0;
  return b.one_of({DataType::Float32, DataType::Float16, DataType::Int64, DataType::Int8});
}

/// With no empty axis.
Shape filled_shape(Builder& b, size_t rank) {
  Shape shape = b.shape(rank, 2000);
  for (int64_t& size : shape) size = std::max<int64_t>(size, 1);
  return shape;
}

/// Indices for axes of these sizes, in turn.
Edge* indices(Builder& b, const Shape& shape, const Shape& sizes, DataType type) {
  Tensor values(DataType::Int64, shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t size = sizes[i % sizes.size()];
    values.data<int64_t>()[i] = b.between(-size, size - 1);
  }
  if (b.chance(0.3)) return b.constant(converted(values, type));
  b.inputs.emplace_back(converted(values, type));
  return b.declare(type, to_dims(shape));
}

void slices(Builder& b) {
  const Shape shape = b.shape(b.between(1, 4), 3000);
  const int64_t axis = b.between(0, std::ssize(shape) - 1);
  Edge* x = typed_input(b, shape, any_width(b));
  const int64_t step = b.one_of({1, 1, 2, -1, -3});
  const int64_t near = b.between(0, 2);
  const int64_t far = b.one_of<int64_t>({-1, shape[axis] / 2, 1000});
  // A bound that is an input is known only when shapes are bound.
  Edge* start =
      b.chance(0.5) ? b.ints({step > 0 ? near : far}) : b.input(make_vector<int64_t>({step > 0 ? near : far}));
  b.output(b.op("Slice", {x, start, b.ints({step > 0 ? far : near}), b.ints({axis}), b.ints({step})}));
  const int64_t first = b.between(0, shape[axis]);
  const std::vector<Edge*> parts = b.ops(2, "Split", {x, b.ints({first, shape[axis] - first})}, {{"axis", axis}});
  b.output(parts[1]);
  b.output(b.op("Concat", {parts[1], x, parts[0]}, {{"axis", axis - std::ssize(shape)}}));
}

void enlargements(Builder& b) {
  const Shape shape = {b.size(4, false), 1, b.size(20, false)};
  const DataType type = any_width(b);
  Edge* x = typed_input(b, shape, type);
  b.output(b.op("Expand", {x, b.ints({b.size(3), 1, b.size(9), 1})}));
  b.output(b.op("Tile", {x, b.ints({b.between(1, 2), b.between(0, 3), b.between(1, 4)})}));
  Ints pads(6);
  for (int64_t& pad : pads) pad = b.between(0, 3);
  if (shape[2] > 2) pads[2] = b.between(-2, 2);
  b.output(b.op("Pad", {x, b.ints(pads), b.chance(0.6) ? typed_input(b, {}, type) : nullptr},
                {{"mode", b.one_of<std::string>({"constant", "constant", "edge", "reflect", "wrap"})}}));
}

void block_shuffles(Builder& b) {
  const int64_t block = b.between(2, 3);
  Edge* x =
      typed_input(b, {b.size(2), b.size(3, false) * block * block, block * b.size(3, false), block}, any_width(b));
  b.output(b.op("DepthToSpace", {x}, {{"blocksize", block}, {"mode", b.one_of<std::string>({"DCR", "CRD"})}}));
  b.output(b.op("SpaceToDepth", {x}, {{"blocksize", block}}));
}

void square_transposes(Builder& b) {
  Edge* x = typed_input(b, {b.size(3, false), b.between(8, 70), b.between(8, 70)}, any_width(b));
  b.output(b.op("Transpose", {x}, {{"perm", b.one_of<Ints>({{0, 2, 1}, {2, 0, 1}})}}));
}

void gathers(Builder& b) {
  const int64_t rank = b.between(1, 4);
  const Shape shape = filled_shape(b, rank);
  const int64_t axis = b.between(0, rank - 1);
  Edge* x = typed_input(b, shape, any_width(b));
  const DataType index = b.one_of({DataType::Int64, DataType::Int32});
  b.output(b.op("Gather", {x, indices(b, b.shape(b.between(0, 2), 20), {shape[axis]}, index)}, {{"axis", axis}}));

  Shape picked = shape;
  for (int64_t& size : picked) size = b.between(1, size);
  picked[axis] = b.size(9);
  b.output(b.op("GatherElements", {x, indices(b, picked, {shape[axis]}, index)}, {{"axis", axis - rank}}));

  const int64_t length = b.between(1, rank - axis);
  Shape tuples(shape.begin(), shape.begin() + axis);
  tuples.insert(tuples.end(), {b.size(7), length});
  const Shape sizes(shape.begin() + axis, shape.begin() + axis + length);
  b.output(b.op("GatherND", {x, indices(b, tuples, sizes, DataType::Int64)}, {{"batch_dims", axis}}));
}

void generators(Builder& b) {
  const DataType type = b.one_of({DataType::Float32, DataType::Int64, DataType::Int32});
  const auto number = [&](int64_t value) { return b.input(converted(make_scalar(value), type)); };
  b.output(b.op("Range", {number(b.between(-5, 5)), number(b.between(40, 700)), number(b.between(1, 3))}));
  b.output(b.op("ConstantOfShape", {b.input(make_vector<int64_t>({b.size(30), b.between(2, 30)}))}));
  b.magnitude = 0;
}

void resizes(Builder& b) {
  Edge* x = b.input(Shape{b.size(2, false), b.size(4, false), b.between(2, 20), b.between(2, 20)});
  const auto scale = [&b] { return b.one_of({1.0F, 2.0F, 0.5F, 1.7F}); };
  Edge* scales = b.constant(make_vector<float>({1, b.chance(0.1) ? 2.0F : 1.0F, scale(), scale()}));
  const auto coordinates = b.one_of<std::string>({"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    b.output(b.op("Resize", {x, nullptr, scales},
                  {{"mode", mode}, {"coordinate_transformation_mode", coordinates}, {"antialias", b.between(0, 1)}}));
  }
}

}  // namespace

Edge* typed_input(Builder& b, const Shape& shape, DataType type) {
  Tensor values = b.floats(shape, type == DataType::Bool ? 2 : 100);
  return b.input(converted(is_floating(type) ? values : converted<int32_t>(values), type));
}

std::vector<KernelCase> movement_cases() {
  return {{"Slices", "copy", slices},
          {"Enlargements", "remap", enlargements},
          {"BlockShuffles", "copy", block_shuffles, 20},
          {"SquareTransposes", "transpose", square_transposes, 30},
          {"Gathers", "gather", gathers},
          {"Generators", "copy", generators, 20},
          {"Resizes", "interpolation", resizes}};
}

}  // namespace turnout::testing
