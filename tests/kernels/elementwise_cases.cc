#include <cmath>
#include <limits>

#include "kernels/cases.h"

namespace turnout::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Values of every size, and the ones at which approximations go wrong.
Tensor wide_values(Builder& b, bool with_infinities) {
  Tensor values = b.floats(b.shape(b.between(0, 3), 3000), b.one_of({1e-3F, 1.0F, 4.0F, 12.0F, 100.0F}));
  for (float& value : values.values<float>()) {
    if (b.chance(0.05))
      value = b.one_of({0.0F, -0.0F, 0.5F, -2.5F, 1e-30F, -88.0F, 88.5F, 1e12F, -1e12F, std::nanf("")});
    if (with_infinities && b.chance(0.02)) value = b.one_of({kInfinity, -kInfinity, 3e38F, -3e38F});
  }
  return values;
}

void functions(Builder& b) {
  Edge* x = b.input(wide_values(b, true));
  for (const char* name : {"Abs", "Neg", "Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos",
                           "Erf", "Tanh", "Sigmoid", "Relu", "LeakyRelu"}) {
    b.output(b.op(name, {x}));
  }
  b.output(b.op("Clip", {x, b.scalar(b.one_of({-1.0F, 2.0F})), b.chance(0.5) ? b.scalar(1) : nullptr}));
  b.output(b.op("Pow", {x, b.scalar(2)}));
  // Errors are relative to the result, all the way down to the subnormal numbers.
  b.magnitude = std::numeric_limits<float>::min() / kTolerance;
}

void gated_functions(Builder& b) {
  Edge* x = b.input(wide_values(b, false));
  b.output(b.op("Gelu", {x}));
  b.output(b.op("Gelu", {x}, {{"approximate", "tanh"}}));
  b.output(b.op("Swish", {x}, {{"alpha", 1.702F}}));
  b.output(b.op("HardSwish", {x}));
  b.output(b.op("HardSigmoid", {x}, {{"alpha", 0.3F}, {"beta", 0.4F}}));
}

/// A shape that broadcasts to `shape`.
Shape narrowed(Builder& b, Shape shape) {
  if (b.chance(0.4)) return shape;
  for (int64_t& size : shape) size = b.chance(0.4) ? 1 : size;
  return {shape.begin() + b.between(0, std::ssize(shape)), shape.end()};
}

void broadcasting(Builder& b) {
  const Shape shape = b.shape(b.between(0, 5), b.one_of({500, 60000}));
  Edge* x = b.input(narrowed(b, shape));
  Edge* y = b.chance(0.3) ? b.weight(narrowed(b, shape)) : b.input(narrowed(b, shape));
  for (const char* name : {"Add", "Sub", "Mul", "Div", "Min", "Max"}) b.output(b.op(name, {x, y}));
  b.output(b.op("PRelu", {b.input(shape), y}));
  b.magnitude = 0;
}

void chains(Builder& b) {
  const Shape shape = b.shape(b.between(1, 4), b.one_of({300, 30000}));
  std::vector<Edge*> values = {b.input(shape), b.input(narrowed(b, shape)), b.weight(narrowed(b, shape)),
                               b.scalar(0.3F)};
  const auto any = [&] { return values[b.between(0, std::ssize(values) - 1)]; };
  Edge* last = values.front();
  for (int64_t length = b.between(2, 24); length > 0; --length) {
    // Each keeps its values within [-1, 1], and enlarges no error.
    if (b.chance(0.4)) {
      last = b.op(b.one_of({"Tanh", "Sigmoid", "Abs", "Neg", "Relu"}), {last});
    } else if (b.chance(0.5)) {
      last = b.op(b.one_of({"Min", "Max"}), {any(), last});
    } else {
      last = b.op("Mul", {b.op(b.one_of({"Add", "Sub", "Mul"}), {last, any()}), b.scalar(0.5F)});
    }
    values.push_back(last);
    if (b.chance(0.05)) b.output(last);
  }
  b.output(last);
}

/// The exporters' spellings, and near misses whose meaning a fusion must keep.
void spelt_out_gelu(Builder& b) {
  Edge* x = b.input(b.shape(b.between(1, 3), 2000), 4);
  const auto number = [&b](float value) {
    return b.constant(make_tensor<float>(Shape(b.chance(0.05) ? 4 : 0, 1), {b.chance(0.08) ? value * 1.01F : value}));
  };
  Edge* curve = nullptr;
  if (b.chance(0.5)) {
    curve =
        b.op("Erf", {b.chance(0.5) ? b.op("Div", {x, number(1.41421356F)}) : b.op("Mul", {number(0.70710678F), x})});
  } else {
    Edge* cube = b.chance(0.5) ? b.op("Pow", {x, b.scalar(3)}) : b.op("Mul", {x, b.op("Mul", {x, x})});
    curve =
        b.op("Tanh", {b.op("Mul", {b.op("Add", {x, b.op("Mul", {cube, number(0.044715F)})}), number(0.79788456F)})});
  }
  Edge* gate = b.op("Add", {curve, number(1)});
  Edge* half = number(0.5F);
  const std::vector<Edge*> factors = {b.chance(0.1) ? b.op("Abs", {x}) : x, gate, half};
  const Ints order = b.permutation(3);
  b.output(b.op("Mul", {b.op("Mul", {factors[order[0]], factors[order[1]]}), factors[order[2]]}));
  if (b.chance(0.1)) b.output(gate);
}

void transposes(Builder& b) {
  const size_t rank = b.between(1, 5);
  Edge* x = b.input(b.shape(rank, b.one_of({2000, 200000})));
  if (b.chance(0.2)) x = b.op("Cast", {b.op("Greater", {x, b.scalar(0)})}, {{"to", b.one_of<int64_t>({3, 6, 7})}});
  x = b.op("Transpose", {x}, {{"perm", b.permutation(rank)}});
  b.output(b.chance(0.3) ? b.op("Transpose", {x}, {{"perm", b.permutation(rank)}}) : x);
  b.magnitude = 0;
}

}  // namespace

std::vector<KernelCase> elementwise_cases() {
  return {{"Functions", "elementwise", functions},         {"GatedFunctions", "elementwise", gated_functions},
          {"Broadcasting", "elementwise", broadcasting},   {"Chains", "elementwise", chains},
          {"SpeltOutGelu", "elementwise", spelt_out_gelu}, {"Transposes", "transpose", transposes, 120}};
}

}  // namespace turnout::testing
