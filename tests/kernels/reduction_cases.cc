#include <cmath>
#include <limits>

#include "kernels/cases.h"

namespace turnout::testing {
namespace {

void reductions(Builder& b) {
  const int64_t rank = b.between(1, 4);
  const Shape shape = b.shape(rank, b.one_of({300, 100000}));
  Ints axes = b.permutation(rank);
  axes.resize(b.between(0, rank));
  Edge* x = b.input(shape);
  for (const char* name :
       {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare", "ReduceL1", "ReduceL2"}) {
    b.output(b.op(name, {x, b.ints(axes)}, {{"keepdims", b.between(0, 1)}, {"noop_with_empty_axes", b.between(0, 1)}}));
  }
  int64_t length = axes.empty() ? element_count(shape) : 1;
  for (const int64_t axis : axes) length *= shape[axis];
  b.magnitude = std::sqrt(static_cast<double>(length));
}

void global_pools(Builder& b) {
  Edge* x = b.input(b.shape(b.between(3, 5), 20000));
  b.output(b.op("GlobalAveragePool", {x}));
  b.output(b.op("GlobalMaxPool", {x}));
}

void softmax(Builder& b) {
  b.opset = b.one_of({11, 13});
  const int64_t rank = b.between(1, 4);
  Tensor values = b.floats(b.shape(rank, b.one_of({300, 60000})), b.one_of({1.0F, 30.0F, 1000.0F}));
  const float odd =
      b.one_of({0.0F, std::nanf(""), std::numeric_limits<float>::infinity(), -std::numeric_limits<float>::infinity()});
  for (float& value : values.values<float>()) value = b.chance(0.01) ? odd : value;
  Edge* x = b.input(std::move(values));
  const int64_t axis = b.between(-rank, rank - 1);
  b.output(b.op("Softmax", {x}, {{"axis", axis}}));
  b.output(b.op("LogSoftmax", {x}, {{"axis", axis}}));
}

void layer_normalization(Builder& b) {
  const int64_t rank = b.between(1, 4);
  const int64_t axis = b.between(0, rank - 1);
  const Shape shape = b.shape(rank, b.one_of({300, 60000}));
  const Shape row(shape.begin() + axis + (b.chance(0.1) ? 1 : 0), shape.end());
  // A mean far from zero shows a variance that cancels; the input's own rounding then sets the error.
  const float mean = b.one_of({0.0F, 30.0F});
  Edge* x = b.op("Add", {b.input(shape), b.scalar(mean)});
  b.output(b.op("LayerNormalization", {x, b.parameter(row), b.chance(0.7) ? b.parameter(row) : nullptr},
                {{"axis", axis}, {"epsilon", 0.01F}}));
  b.magnitude = 2 + mean;
}

/// The exporters' spelling, and near misses whose meaning a fusion must keep.
void spelt_out_normalization(Builder& b) {
  const int64_t size = b.size(40, false);
  Edge* x = b.input({b.size(3), size, size});
  const auto mean = [&b](Edge* value) {
    return b.op("ReduceMean", {value, b.ints({b.chance(0.1) ? 1 : b.one_of({-1, 2})})});
  };
  Edge* centred = b.op("Sub", {x, mean(b.chance(0.05) ? b.op("Abs", {x}) : x)});
  Edge* square =
      b.chance(0.5) ? b.op("Mul", {centred, centred}) : b.op("Pow", {centred, b.scalar(b.chance(0.1) ? 4 : 2)});
  Edge* y = b.op("Div", {centred, b.op("Sqrt", {b.op("Add", {mean(square), b.scalar(0.05F)})})});
  if (b.chance(0.8)) y = b.op("Mul", {y, b.weight(b.chance(0.2) ? Shape{size, 1} : Shape{size})});
  if (b.chance(0.1)) b.output(y);
  b.output(b.chance(0.8) ? b.op("Add", {b.weight({size}), y}) : y);
  if (b.chance(0.1)) b.output(centred);
  b.magnitude = 2;
}

}  // namespace

std::vector<KernelCase> reduction_cases() {
  return {{"Reductions", "reduction", reductions},
          {"GlobalPools", "reduction", global_pools},
          {"Softmax", "softmax", softmax},
          {"LayerNormalization", "layer normalization", layer_normalization},
          {"SpeltOutNormalization", "layer normalization", spelt_out_normalization}};
}

}  // namespace turnout::testing
