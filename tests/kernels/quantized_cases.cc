#include "kernels/quantized_cases.h"

#include <cmath>

#include "base/arithmetic.h"
#include "tensor/tensor.h"

namespace turnout::testing {
namespace {

DataType some_byte_type(Builder& b) { return b.one_of({DataType::UInt8, DataType::Int8}); }

/// Often the extremes, whose products would saturate 16 bits.
Tensor random_bytes(Builder& b, DataType type, const Shape& shape) {
  Tensor bytes(type, shape);
  const bool is_extreme = b.chance(0.2);
  std::generate_n(bytes.data<uint8_t>(), bytes.size(), [&] {
    return is_extreme ? b.one_of({0, 127, 128, 255}) : b.between(0, 255);
  });
  return bytes;
}

/// With these, floats compute a product of bytes exactly, so that a QDQ graph has one right result.
Edge* powers_of_two(Builder& b, const Shape& shape, int least, int most) {
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = std::ldexp(1.0F, static_cast<int>(b.between(least, most)));
  return b.constant(make_tensor(shape, values));
}

struct ByteOperands {
  ByteOperands(Builder& b, const Shape& x_shape, const Shape& weight_shape, int64_t channels)
      : by_channel(b.chance(0.5) ? Shape{channels} : Shape{}) {
    const auto mostly_constant = [&b](Tensor values) {
      return b.chance(0.8) ? b.constant(std::move(values)) : b.input(std::move(values));
    };
    const DataType x_type = some_byte_type(b);
    const DataType weight_type = some_byte_type(b);
    x = b.input(random_bytes(b, x_type, x_shape));
    Tensor values = random_bytes(b, weight_type, weight_shape);
    // Pairs of weights that just fit a 16-bit sum, and now and then one that just does not.
    if (b.chance(0.4)) {
      const double share = b.one_of({0.0, 0.003, 0.02});
      const int middle = weight_type == DataType::UInt8 ? 128 : 0;
      std::generate_n(values.data<uint8_t>(), values.size(), [&] {
        return middle + (b.chance(share) ? b.one_of({-128, -65, 65, 127}) : b.one_of({-64, -3, 20, 64}));
      });
    }
    weights = mostly_constant(std::move(values));
    if (b.chance(0.8)) x_zero_point = mostly_constant(random_bytes(b, x_type, {}));
    if (b.chance(0.6)) weight_zero_points = b.constant(random_bytes(b, weight_type, by_channel));
  }

  std::vector<Edge*> all() const { return {x, weights, x_zero_point, weight_zero_points}; }

  Shape by_channel;
  Edge* x;
  Edge* weights;
  Edge* x_zero_point = nullptr;
  Edge* weight_zero_points = nullptr;
};

void output_sums(Builder& b, Edge* sums, bool is_convolution) {
  const Shape shape = shape_of(b, sums);
  const size_t channel_axis = is_convolution ? 1 : shape.size() - 1;
  Shape channels(shape.size() - channel_axis, 1);
  channels[0] = shape[channel_axis];
  if (b.chance(0.5)) sums = b.op("Add", {sums, b.op("Cast", {b.constant(b.floats(channels, 1e5F))}, {{"to", 6}})});
  if (b.chance(0.25)) return b.output(sums);
  const Tensor factor = b.floats(b.chance(0.5) ? channels : Shape{}, 1e-5F);
  Edge* y = b.op("Mul", {b.op("Cast", {sums}, {{"to", 1}}), b.chance(0.5) ? b.constant(factor) : b.input(factor)});
  b.magnitude = 10;
  if (b.chance(0.5)) return b.output(add_epilogue(b, y, shape, channel_axis));
  if (b.chance(0.3)) y = b.op("Relu", {y});
  b.output(b.op("QuantizeLinear", {y, b.scalar(0.013F), b.constant(random_bytes(b, some_byte_type(b), {}))}));
}

void integer_matmul(Builder& b) {
  const int64_t depth = b.size(150);
  const int64_t columns = b.size(150);
  const Shape x = b.one_of<Shape>({{depth}, {b.size(120), depth}, {3, b.size(110), depth}});
  const Shape weights = b.chance(0.2) ? Shape{b.one_of({1, 3}), depth, columns} : Shape{depth, columns};
  output_sums(b, b.op("MatMulInteger", ByteOperands(b, x, weights, columns).all()), false);
}

void convolve_bytes(Builder& b, int64_t groups, int64_t inputs, int64_t filters, int64_t rank) {
  Shape x = {b.size(2), groups * inputs};
  Shape weights = {groups * filters, inputs};
  Ints strides;
  Ints dilations;
  Ints pads(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    weights.push_back(b.between(1, 3));
    x.push_back(b.between(5, 30 / rank));
    strides.push_back(b.one_of({1, 1, 2, 5}));
    dilations.push_back(b.one_of({1, 1, 2}));
  }
  for (int64_t& pad : pads) pad = b.one_of({0, 0, 0, 1, 2});
  output_sums(b,
              b.op("ConvInteger", ByteOperands(b, x, weights, weights[0]).all(),
                   {{"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}}),
              true);
}

void integer_convolution(Builder& b) {
  const int64_t groups = b.one_of({1, 1, 3});
  const int64_t inputs = b.size(18, false);
  const int64_t filters = b.size(70 / groups, false);
  convolve_bytes(b, groups, inputs, filters, b.between(1, 3));
}

void integer_depthwise(Builder& b) {
  const int64_t channels = 1 + b.size(50, false);
  convolve_bytes(b, channels, 1, 1, b.between(1, 2));
}

/// Quantises and dequantises again, with the parameters that `like` was dequantised by if it is given.
Edge* through_bytes(Builder& b, Edge* x, const Edge* like = nullptr) {
  Edge* scale = like != nullptr ? like->producer()->input(1) : powers_of_two(b, {}, -6, -3);
  Edge* zero_point = like != nullptr ? like->producer()->input(2) : b.constant(random_bytes(b, some_byte_type(b), {}));
  return b.op("DequantizeLinear", {b.op("QuantizeLinear", {x, scale, zero_point}), scale, zero_point});
}

Edge* dequantized_weights(Builder& b, const Shape& shape, int64_t channel_axis) {
  // Scales along another axis are a near miss.
  const int64_t axis = b.chance(0.15) ? 1 - channel_axis : channel_axis;
  const Shape parameters = b.chance(0.6) ? Shape{shape[axis]} : Shape{};
  const DataType type = some_byte_type(b);
  return b.op("DequantizeLinear",
              {b.constant(random_bytes(b, type, shape)), powers_of_two(b, parameters, -10, -9),
               b.chance(0.5) ? b.constant(random_bytes(b, type, parameters)) : nullptr},
              {{"axis", axis}});
}

void qdq_network(Builder& b) {
  const int64_t inputs = b.size(6, false);
  const int64_t channels = b.size(70, false);
  const auto bias = [&b](int64_t size) {
    return b.chance(0.7) ? powers_of_two(b, {size}, b.one_of({-15, -3}), 0) : nullptr;
  };
  Edge* x = through_bytes(b, b.input({b.size(2), inputs, 7, 8}, 4));
  x = b.op("Conv", {x, dequantized_weights(b, {channels, inputs, 3, 2}, 0), bias(channels)},
           {{"pads", Ints{1, 1, 0, 0}}});
  x = through_bytes(b, b.chance(0.3) ? b.op("Relu", {x}) : x);
  Edge* pooled =
      b.op("MaxPool", {x}, {{"kernel_shape", Ints{3, 2}}, {"pads", Ints{1, 1, 1, 0}}, {"dilations", Ints{1, 2}}});
  x = through_bytes(b, pooled, b.chance(0.8) ? x : nullptr);
  Edge* other = b.chance(0.5) ? b.op("Neg", {x}) : b.op("GlobalMaxPool", {x});
  x = through_bytes(b, b.op("Add", {x, through_bytes(b, other)}));
  b.output(x);
  x = through_bytes(b, b.op("GlobalMaxPool", {x}));
  x = through_bytes(b, b.op("Flatten", {x}), x);
  const int64_t transposes = b.between(0, 1);
  Edge* weights = dequantized_weights(b, transposes != 0 ? Shape{9, channels} : Shape{channels, 9}, 1 - transposes);
  b.output(b.op("Gemm", {x, weights, bias(9)}, {{"transB", transposes}}));
}

void byte_functions(Builder& b) {
  const Shape shape = b.shape(2, 5000);
  const auto real = [&b](const Shape& sizes) {
    const DataType type = some_byte_type(b);
    return b.op("DequantizeLinear",
                {b.input(random_bytes(b, type, sizes)), b.scalar(0.0371F), b.constant(random_bytes(b, type, {}))});
  };
  Edge* other = b.chance(0.5) ? real(b.chance(0.5) ? shape : Shape{shape[1]}) : b.input(shape, 9);
  Edge* y = b.op(b.one_of({"Add", "Mul"}), {real(shape), other});
  b.output(b.op("QuantizeLinear", {y, b.scalar(0.0742F), b.constant(random_bytes(b, some_byte_type(b), {}))}));
  b.output(real(shape));
  b.magnitude = 0;
}

void dynamic_quantization(Builder& b) {
  Edge* x = b.input({b.size(2), 3, b.between(1, 5000)}, b.one_of({0.0F, 1.0F, 300.0F}));
  if (b.chance(0.3)) x = b.op("MaxPool", {x}, {{"kernel_shape", Ints{1}}});
  for (Edge* result : b.ops(3, "DynamicQuantizeLinear", {b.chance(0.3) ? b.op("Abs", {x}) : x})) b.output(result);
  b.magnitude = 0;
}

template <bool kRoundsX>
void block_weights(Builder& b) {
  const int64_t bits = b.one_of({4, 8});
  const int64_t block = b.one_of({16, 32, 128});
  const int64_t depth = b.size(600, false);
  const int64_t columns = b.size(100, false);
  const int64_t blocks = divide_up(depth, block);
  Tensor x = b.floats({b.size(2), b.size(20), depth});
  // Values that rounding to 8 bits leaves as they are.
  for (int64_t i = 0; kRoundsX && i < x.size(); ++i)
    x.data<float>()[i] = (i % depth % 16 == 0 ? 127 : std::round(127 * x.data<float>()[i])) / 128;
  if (x.size() != 0 && b.chance(0.15)) x.data<float>()[x.size() - 1] = std::nanf("");
  Edge* zero_points =
      b.chance(0.5) ? b.constant(random_bytes(b, DataType::UInt8, {columns, divide_up(blocks * bits, 8)})) : nullptr;
  Edge* y =
      b.op("com.microsoft.MatMulNBits",
           {b.input(x), b.constant(random_bytes(b, DataType::UInt8, {columns, blocks, block * bits / 8})),
            b.constant(b.floats({columns, blocks}, bits == 4 ? 0x1p-4F : 0x1p-8F)), zero_points, nullptr,
            b.chance(0.5) ? b.weight({columns}) : nullptr},
           {{"K", depth}, {"N", columns}, {"bits", bits}, {"block_size", block}, {"accuracy_level", kRoundsX ? 4 : 0}});
  b.output(add_epilogue(b, y, shape_of(b, y), 2));
  b.magnitude = 1 + std::sqrt(static_cast<double>(depth));
}

}  // namespace

std::vector<KernelCase> quantized_cases() {
  return {{"IntegerMatMul", "integer matmul", integer_matmul, 120},
          {"IntegerConvolution", "integer convolution", integer_convolution, 100},
          {"IntegerDepthwise", "integer depthwise", integer_depthwise, 40},
          {"QdqConvolution", "integer convolution", qdq_network, 40},
          {"QdqPool", "byte pool", qdq_network, 20},
          {"QdqGemm", "integer matmul", qdq_network, 20},
          {"ByteFunctions", "quantized elementwise", byte_functions, 40},
          {"DynamicQuantization", "dynamic quantization", dynamic_quantization, 40},
          {"BlockWeights", "block dense", block_weights<false>},
          {"BlockWeightsOnBytes", "integer block dense", block_weights<true>}};
}

}  // namespace turnout::testing
