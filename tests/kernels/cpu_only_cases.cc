#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu_only_cases.h"

namespace turnout::testing {
namespace {

void recurrent(Builder& b) {
  const int64_t gates = b.one_of({1, 3, 3, 4, 4});
  const auto direction = b.one_of<std::string>({"forward", "reverse", "bidirectional"});
  const int64_t count = direction == "bidirectional" ? 2 : 1;
  const int64_t steps = b.size(6);
  const int64_t batch = b.size(9);
  const int64_t width = b.size(40);
  const int64_t hidden = b.size(70, false);
  const auto weights = [&](int64_t depth) {
    return b.constant(b.floats({count, gates * hidden, depth}, 1 / std::sqrt(static_cast<float>(depth + 1))));
  };
  const auto state = [&] { return b.chance(0.6) ? b.input({count, batch, hidden}) : nullptr; };
  std::vector<int32_t> lengths(batch);
  for (int32_t& length : lengths) length = static_cast<int32_t>(b.between(0, steps));
  std::vector<Edge*> inputs = {b.input({steps, batch, width}),
                               weights(width),
                               weights(hidden),
                               b.chance(0.8) ? b.weight({count, 2 * gates * hidden}) : nullptr,
                               b.chance(0.3) ? b.input(make_vector(lengths)) : nullptr,
                               state()};
  if (gates == 4) inputs.push_back(state());
  std::vector<Setting> settings = {{"direction", direction}, {"linear_before_reset", b.between(0, 1)}};
  if (b.chance(0.1)) settings.emplace_back("clip", 0.5F);
  for (Edge* output : b.ops(gates == 4 ? 3 : 2, gates == 4 ? "LSTM" : gates == 3 ? "GRU" : "RNN", inputs, settings))
    b.output(output);
}

void einsum(Builder& b) {
  std::string terms[3];
  Shape shapes[2];
  int64_t depth = 1;
  for (const int64_t label : b.permutation(b.between(1, 5))) {
    const int64_t size = b.size(12);
    // The operands that have the label, as bits. One input alone, and a diagonal, are near misses.
    const int holders = b.chance(0.05) ? 1 : b.one_of({3, 5, 6, 7});
    depth *= holders < 4 ? size : 1;
    for (int i = 0; i < 3; ++i) {
      for (int copies = (holders >> i & 1) * (i < 2 && b.chance(0.03) ? 2 : 1); copies > 0; --copies) {
        const int64_t at = b.between(0, std::ssize(terms[i]));
        terms[i].insert(at, 1, static_cast<char>('a' + label));
        if (i < 2) shapes[i].insert(shapes[i].begin() + at, size);
      }
    }
  }
  b.output(b.op("Einsum", {b.input(shapes[0]), b.parameter(shapes[1])},
                {{"equation", terms[0] + "," + terms[1] + "->" + terms[2]}}));
  b.magnitude = 1 + std::sqrt(static_cast<double>(depth));
}

void group_normalization(Builder& b) {
  const int64_t groups = b.between(1, 4);
  const Shape shape = {b.size(3), groups * b.between(1, 3), b.size(20), b.size(20)};
  const auto with_parameters = [&] {
    return std::vector{b.input(shape), b.parameter({shape[1]}), b.parameter({shape[1]})};
  };
  b.output(b.op("InstanceNormalization", with_parameters(), {{"epsilon", 0.01F}}));
  b.output(b.op("GroupNormalization", with_parameters(), {{"epsilon", 0.01F}, {"num_groups", groups}}));
  b.magnitude = 2;
}

void upsampled_halves(Builder& b) {
  const int64_t channels = 2 * b.size(20, false);
  Edge* y = b.op("ConvTranspose",
                 {b.input({b.size(2), channels, b.size(9, false), b.size(9, false)}), b.parameter({channels, 1, 4, 3})},
                 {{"group", channels}, {"strides", Ints{2, b.between(1, 3)}}, {"pads", Ints{1, 0, 1, 1}}});
  y = add_epilogue(b, y, shape_of(b, y), 1);
  const std::vector<Edge*> halves = b.ops(2, "Split", {y}, {{"axis", b.one_of({1, 2, -3})}, {"num_outputs", 2}});
  b.output(halves[0]);
  b.output(b.op("Sub", halves));
  b.magnitude = 4;
}

void smooth_functions(Builder& b) {
  Edge* x = b.input(b.shape(2, 2000), b.one_of({1e-3F, 1.0F, 20.0F, 120.0F}));
  for (const char* name : {"Elu", "Softplus"}) b.output(b.op(name, {x}));
  b.output(b.op("Mish", {b.op("Max", {x, b.scalar(-80)})}));
  for (const float exponent : {3.0F, -1.0F}) b.output(b.op("Pow", {x, b.scalar(exponent)}));
  b.magnitude = std::numeric_limits<float>::min() / kTolerance;
}

/// Padding that the windows mostly skip, which would not fit in memory whole.
void sparse_windows(Builder& b) {
  const int64_t far = b.one_of({7, 100000});
  const bool dilates = b.chance(0.5);
  const int64_t channels = b.size(20, false);
  const Ints steps = {b.one_of<int64_t>({1, far}), far};
  b.output(b.op("Conv",
                {b.input({b.size(2), channels, b.size(9, false), b.size(9, false)}),
                 b.weight({b.size(20, false), channels, 3, dilates ? 3 : 1})},
                {{dilates ? "dilations" : "strides", steps}, {"pads", Ints{steps[0], far, steps[0], far}}}));
  b.magnitude = 10;
}

void winograd(Builder& b) {
  const bool is_square = b.chance(0.6);
  const int64_t least = is_square ? 16 : 32;
  const int64_t channels = least + b.size(30);
  Shape x = {b.size(2, false), channels};
  Shape weights = {least + b.size(b.one_of({20, 130})), channels};
  Ints dilations;
  const size_t axes = is_square || b.chance(0.3) ? 2 : 1;
  const size_t long_axis = b.chance(0.5) ? 0 : axes - 1;
  Ints pads(2 * axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    const bool is_long = !is_square && axis == long_axis;
    const int64_t kernel = weights.emplace_back(is_square ? 3 : is_long ? b.one_of({3, 3, 4, 5, 7, 9, 11}) : 1);
    dilations.push_back(b.one_of({1, 1, 1, 2, 3}));
    for (const size_t side : {axis, axis + axes}) pads[side] = b.between(0, kernel - 1);
    x.push_back((kernel - 1) * dilations.back() + (is_long ? b.between(20, 200) : b.between(1, is_square ? 22 : 3)));
  }
  Edge* y = b.op("Conv", {b.input(x), b.weight(weights), b.chance(0.7) ? b.weight({weights[0]}) : nullptr},
                 {{"dilations", dilations}, {"pads", pads}});
  b.output(add_epilogue(b, y, shape_of(b, y), 1));
  const bool has_eight_points = weights[2] > 3 || weights.back() > 3;
  const int64_t terms = element_count(weights) / weights[0];
  b.magnitude = (has_eight_points ? kWinogradGrowth : 4) * std::sqrt(static_cast<double>(terms));
}

/// Large enough to be shared among threads.
void joins(Builder& b) {
  const int64_t axis = b.between(0, 2);
  Shape shape = {b.between(1, 30), b.between(1, 40), b.between(20, 90)};
  std::vector<Edge*> parts;
  Ints sizes;
  for (int64_t count = b.between(1, 4); count > 0; --count) {
    shape[axis] = sizes.emplace_back(b.size(40));
    parts.push_back(b.input(shape));
  }
  Edge* whole = b.op("Neg", {b.op("Concat", parts, {{"axis", axis}})});
  std::ranges::reverse(sizes);
  for (Edge* part : b.ops(sizes.size(), "Split", {whole, b.ints(sizes)}, {{"axis", axis - 3}})) b.output(part);
}

/// Rows that are gathered in several pieces.
void long_upsampling(Builder& b) {
  const int64_t stride = b.one_of({1, 2, 4, 5});
  const int64_t kernel = b.between(1, 3 * stride);
  Edge* y =
      b.op("ConvTranspose", {b.input({b.size(2), 5, b.between(100, 300)}), b.weight({5, b.between(20, 50), kernel})},
           {{"strides", Ints{stride}}, {"pads", Ints{b.between(0, kernel), b.between(0, kernel)}}});
  b.output(add_epilogue(b, y, shape_of(b, y), 1));
  b.magnitude = 6;
}

/// Several blocks of rows and of depth, and strips of columns.
void large_product(Builder& b) {
  const int64_t depth = b.one_of({20, 800});
  Edge* y = b.op("MatMul", {b.input({b.one_of({1, 100, 300}), depth}), b.weight({depth, b.between(250, 330)})});
  b.output(add_epilogue(b, y, shape_of(b, y), 1));
  b.magnitude = 1 + std::sqrt(static_cast<double>(depth));
}

/// By a matrix that is neither constant nor packed, and whose rows are long.
void wide_vector_product(Builder& b) {
  const int64_t depth = b.size(20);
  b.output(b.op("MatMul", {b.input({b.size(3), 1, depth}), b.input({1, depth, b.between(250, 2500)})}));
  b.magnitude = 1 + std::sqrt(static_cast<double>(depth));
}

/// Small integers, so that every sum is exact in 16 bits too.
void half_precision(Builder& b) {
  const int64_t type = b.one_of({10, 16});
  const auto narrow = [&](Edge* x) { return b.op("Cast", {b.op("Round", {x})}, {{"to", type}}); };
  const int64_t depth = b.size(20, false);
  Edge* x = narrow(b.input({2, depth, depth}, 2));
  b.output(b.op("Cast", {b.op("MatMul", {x, narrow(b.weight({depth, b.size(40)}))})}, {{"to", 1}}));
  b.output(b.op("Cast",
                {b.op("Conv", {x, narrow(b.weight({5, depth, 3})), narrow(b.weight({5}))}, {{"pads", Ints{1, 1}}})},
                {{"to", 1}}));
  b.magnitude = 0;
}

}  // namespace

std::vector<KernelCase> cpu_only_cases() {
  return {{"Recurrent", "recurrent", recurrent, 100},
          {"Einsum", "einsum", einsum, 150},
          {"GroupNormalization", "group normalization", group_normalization, 30},
          {"UpsampledHalves", "transposed convolution", upsampled_halves, 40},
          {"SmoothFunctions", "elementwise", smooth_functions, 20},
          {"SparseWindows", "convolution", sparse_windows, 30},
          {"Winograd", "winograd", winograd, 60},
          {"Joins", "join", joins, 40},
          {"LongUpsampling", "transposed convolution", long_upsampling, 20},
          {"LargeProduct", "dense", large_product, 12},
          {"WideVectorProduct", "matmul", wide_vector_product, 30},
          {"HalfPrecision", "dense", half_precision, 20}};
}

}  // namespace turnout::testing
