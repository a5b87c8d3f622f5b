#include "ops/quantized/linear.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/registry.h"

namespace turnout {
namespace {

std::optional<DataType> read_optional_type(const NodeReader& node, std::string_view name) {
  return node.integer(name, 0) != 0 ? std::optional(node.data_type(name)) : std::nullopt;
}

void require_quantized_type(DataType type) {
  const bool is_quantized =
      is_narrow(type) ? type != DataType::Float8E8M0 : is_integer(type) && element_size(type) <= 4;
  require(is_quantized, ErrorCode::InvalidGraph, "{} is not a type for quantised values", type_name(type));
}

/// Calls `visit` with the offset of each element, and with that of its scale.
template <typename Visit>
void for_each_scaled(const Granularity& granularity, const Tensor& x, const Tensor& scale, const Visit& visit) {
  if (scale.size() == 1) {
    for (int64_t i = 0, end = x.size(); i < end; ++i) visit(i, 0);
    return;
  }
  const AxisSplit split(x.shape(), normalize_axis(granularity.axis, x.shape().size()));
  const int64_t block = granularity.block_size;
  for (int64_t outer = 0, i = 0; outer < split.outer; ++outer) {
    for (int64_t at = 0; at < split.size; ++at) {
      const int64_t first = block == 0 ? at : (outer * divide_up(split.size, block) + at / block) * split.inner;
      for (int64_t inner = 0; inner < split.inner; ++inner) visit(i++, block == 0 ? first : first + inner);
    }
  }
}

template <typename T>
Tensor zero_points_of(const Operands& operands) {
  const Tensor* given = operands.optional_input(2);
  return given != nullptr ? converted<T>(*given) : zeros(kDataTypeOf<T>, operands.input(1).shape());
}

/// With NaN as `low`.
template <typename T>
T saturated(T value, T low, T high) {
  return value > low ? std::min(value, high) : low;
}

constexpr OperatorRow kLinearQuantizationOperators[] = {
    {"DequantizeLinear", 10, {2, 3}, 1, make<DequantizeLinear>},
    {"DynamicQuantizeLinear", 11, 1, 3, make<DynamicQuantizeLinear>},
    {"QuantizeLinear", 10, {2, 3}, 1, make<QuantizeLinear>},
    in_domain(kMicrosoftDomain, {"DequantizeLinear", 1, {2, 3}, 1, make<DequantizeLinear>}),
    in_domain(kMicrosoftDomain, {"QuantizeLinear", 1, {2, 3}, 1, make<QuantizeLinear>}),
};

}  // namespace

OperatorTable linear_quantization_operators() { return kLinearQuantizationOperators; }

Granularity::Granularity(const NodeReader& node)
    : axis(node.integer("axis", 1)), block_size(node.integer("block_size", 0)) {
  require(block_size >= 0, ErrorCode::InvalidGraph, "block_size may not be negative, but is {}", block_size);
}

void Granularity::check(const Inference& node) const {
  const Dims& scale = node.shape(1);
  if (!product(scale).is_constant()) return;
  if (product(scale) == 1) return require_scalar(node, 2);
  Dims expected = node.shape(0);
  Dim& size = expected[normalize_axis(axis, expected.size())];
  if (block_size != 0) size = ceil_div(size, block_size);
  require_shape(node, 1, block_size != 0 ? expected : Dims{size});
  require_shape(node, 2, scale);
}

QuantizeLinear::QuantizeLinear(NodeReader& node)
    : granularity(node),
      rounding(node),
      output_type(read_optional_type(node, "output_dtype")),
      precision(read_optional_type(node, "precision")) {
  require(!precision || is_floating(*precision), ErrorCode::InvalidGraph, "precision must be a floating-point type");
}

void QuantizeLinear::infer(Inference& node) const {
  const DataType type = node.has_input(2) ? node.type(2) : output_type.value_or(DataType::UInt8);
  node.set_type(0, type);
  require_quantized_type(type);
  require(output_type.value_or(type) == type, ErrorCode::InvalidGraph, "output_dtype is not the zero point's type");
  require_type(node, 0, Types::Numeric);
  if (node.type(1) != DataType::Float8E8M0) require_type(node, 1, Types::Numeric);
  node.set_shape(0, node.shape(0));
  granularity.check(node);
}

void QuantizeLinear::evaluate(const Operands& operands) const {
  const Tensor& scale = operands.input(1);
  const DataType working = precision.value_or(is_floating(scale.type()) ? scale.type() : DataType::Float32);
  // A double has bits enough that rounding its quotient again gives what dividing in the narrower type would.
  const Tensor x = converted<double>(converted(operands.input(0), working));
  const Tensor divisors = converted<double>(converted(scale, working));
  Tensor work(DataType::Float64, x.shape());
  for_each_scaled(granularity, x, scale, [&](int64_t i, int64_t at) {
    work.data<double>()[i] = x.data<double>()[i] / divisors.data<double>()[at];
  });
  work = converted<double>(converted(work, working));

  Tensor& y = operands.output();
  const Tensor zero_points = zero_points_of<double>(operands);
  const bool rounds = is_integer(y.type()) || is_narrow_integer(y.type());
  const bool is_signed = is_signed_integer(y.type()) || is_signed_narrow(y.type());
  const double count = std::ldexp(1.0, element_bits(y.type()));
  const double low = is_signed ? -count / 2 : 0;
  for_each_scaled(granularity, x, scale, [&](int64_t i, int64_t at) {
    double& value = work.data<double>()[i];
    const double zero = zero_points.data<double>()[at];
    value = rounds ? saturated(std::nearbyint(value) + zero, low, low + count - 1) : zero != 0 ? value + zero : value;
  });
  if (is_narrow(y.type())) return to_narrow(work, y, rounding);
  convert_elements(work, y);
}

DequantizeLinear::DequantizeLinear(NodeReader& node)
    : granularity(node), output_type(read_optional_type(node, "output_dtype")) {}

void DequantizeLinear::infer(Inference& node) const {
  const DataType type = output_type.value_or(node.type(1));
  node.set_type(0, type);
  require(is_floating(type), ErrorCode::InvalidGraph, "the result may not be of type {}", type_name(type));
  require_quantized_type(node.type(0));
  if (node.type(1) != DataType::Float8E8M0) require_type(node, 1, Types::Floating);
  require(!node.has_input(2) || node.type(2) == node.type(0), ErrorCode::InvalidGraph,
          "the zero point must have the type of the values");
  node.set_shape(0, node.shape(0));
  granularity.check(node);
}

void DequantizeLinear::evaluate(const Operands& operands) const {
  const Tensor scale = converted<float>(operands.input(1));
  const Tensor zero_points = zero_points_of<float>(operands);
  Tensor work = workspace<float>(operands.output());
  convert_elements(operands.input(0), work);
  for_each_scaled(granularity, work, scale, [&](int64_t i, int64_t at) {
    work.data<float>()[i] = (work.data<float>()[i] - zero_points.data<float>()[at]) * scale.data<float>()[at];
  });
  store(work, operands.output());
}

DynamicQuantizeLinear::Choice DynamicQuantizeLinear::choose(float lowest, float highest) {
  lowest = std::min(lowest, 0.0F);
  highest = std::max(highest, 0.0F);
  const float scale = highest == lowest ? 1 : (highest - lowest) / 255;
  return {scale, static_cast<uint8_t>(saturated(std::nearbyint(-lowest / scale), 0.0F, 255.0F))};
}

void DynamicQuantizeLinear::infer(Inference& node) const {
  require(node.type(0) == DataType::Float32, ErrorCode::InvalidGraph, "input 0 must hold float, but holds {}",
          type_name(node.type(0)));
  node.set_type(0, DataType::UInt8);
  node.set_type(2, DataType::UInt8);
  node.set_shape(1, {});
  node.set_shape(2, {});
  node.set_shape(0, node.shape(0));
}

void DynamicQuantizeLinear::evaluate(const Operands& operands) const {
  const std::span<const float> x = operands.input(0).values<float>();
  float lowest = 0;
  float highest = 0;
  for (const float value : x) {
    lowest = std::isnan(value) ? value : std::min(lowest, value);
    highest = std::max(highest, value);
  }
  const Choice choice = choose(lowest, highest);
  if (Tensor* scale = operands.optional_output(1)) *scale->data<float>() = choice.scale;
  if (Tensor* zero_point = operands.optional_output(2)) *zero_point->data<uint8_t>() = choice.zero_point;
  if (operands.optional_output(0) == nullptr) return;
  std::transform(x.begin(), x.end(), operands.output().data<uint8_t>(), [choice](float value) {
    const float level = std::nearbyint(value / choice.scale) + static_cast<float>(choice.zero_point);
    return static_cast<uint8_t>(saturated(level, 0.0F, 255.0F));
  });
}

}  // namespace turnout
