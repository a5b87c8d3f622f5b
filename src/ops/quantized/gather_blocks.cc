#include "ops/quantized/gather_blocks.h"

#include <array>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/narrow.h"
#include "ops/registry.h"

namespace turnout {

GatherBlockQuantized::GatherBlockQuantized(NodeReader& node)
    : gather_axis(node.integer("gather_axis", 0)),
      quantize_axis(node.integer("quantize_axis", 1)),
      block_size(node.integer("block_size", 128)),
      bits(node.integer("bits", 4)) {
  require(block_size >= 0, ErrorCode::InvalidGraph, "block_size may not be negative, but is {}", block_size);
}

void GatherBlockQuantized::infer(Inference& node) const {
  const DataType type = node.type(0);
  node.set_type(0, node.type(2));
  require(type == DataType::UInt8 ? bits == 2 || bits == 4 || bits == 8 : is_narrow(type), ErrorCode::InvalidGraph,
          "the table must be of a narrow type, or hold values of 2, 4 or 8 bits in uint8");
  require(!node.has_input(3) || node.type(3) == type, ErrorCode::InvalidGraph,
          "the zero points must have the table's type");
  require_type(node, 1, Types::Index);
  require_type(node, 2, Types::Floating);

  Dims table = node.shape(0);
  const auto indexed = static_cast<std::ptrdiff_t>(normalize_axis(gather_axis, table.size()));
  table.back() = table.back() * per_byte(type);
  Dims shape = table;
  shape.insert(shape.erase(shape.begin() + indexed), node.shape(1).begin(), node.shape(1).end());
  node.set_shape(0, std::move(shape));

  const size_t blocked = normalize_axis(quantize_axis, table.size());
  table[blocked] = block_size != 0 ? ceil_div(table[blocked], block_size) : 1;
  Dims scales = node.shape_of_rank(2, table.size());
  require_equal(scales[blocked], table[blocked], "the numbers of scales and of blocks");
  require_broadcasts_to(node, 2, table);
  scales.back() = ceil_div(scales.back(), per_byte(type));
  require_shape(node, 3, scales);
}

void GatherBlockQuantized::evaluate(const Operands& operands) const {
  const Tensor& table = operands.input(0);
  const Tensor* zero_points = operands.optional_input(3);
  const Shape& scales = operands.input(2).shape();
  const bool is_unsigned_byte = table.type() == DataType::UInt8;
  const int width = is_unsigned_byte ? static_cast<int>(bits) : 8;
  std::array<float, 256> values;
  for (size_t code = 0; code < values.size(); ++code)
    values[code] = is_unsigned_byte ? static_cast<float>(code) : narrow_value(table.type(), code);

  Shape shape = table.shape();
  shape.back() *= per_byte(table.type());
  const size_t indexed = normalize_axis(gather_axis, shape.size());
  const size_t blocked = normalize_axis(quantize_axis, shape.size());
  const Strides scale_strides = contiguous_strides(scales);
  const auto scale_of = [&](int64_t element) {
    int64_t at = 0;
    for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis]) {
      if (scales[axis] != 1) at += element % shape[axis] / (axis == blocked ? block_size : 1) * scale_strides[axis];
    }
    return at;
  };
  const auto zero_point_of = [&](int64_t at) {
    if (zero_points == nullptr) return is_unsigned_byte ? static_cast<float>(1 << (width - 1)) : 0.0F;
    const uint8_t* row = zero_points->data<uint8_t>() + at / scales.back() * zero_points->shape().back();
    return values[bit_field(row, at % scales.back(), width)];
  };

  const AxisSplit split(shape, indexed);
  const std::vector<int64_t> indices = to_integers(operands.input(1));
  Tensor levels(DataType::Float32, operands.output().shape());
  // Only the scales that are needed are converted, since they may be millions.
  Tensor chosen_scales(operands.input(2).type(), levels.shape());
  with_carrier_type(chosen_scales.type(), [&]<typename T>(const T&) {
    for (int64_t outer = 0, i = 0; outer < split.outer; ++outer) {
      for (const int64_t index : indices) {
        const int64_t first = (outer * split.size + normalize_index(index, split.size)) * split.inner;
        // Along the last axis, a block has one scale.
        const bool has_runs = blocked + 1 == shape.size() && blocked != indexed && block_size != 0;
        for (int64_t element = first; element < first + split.inner;) {
          const int64_t at = scale_of(element);
          const float zero_point = zero_point_of(at);
          const int64_t run = has_runs ? std::min(block_size, shape.back() - element % shape.back()) : 1;
          for (const int64_t end = element + run; element < end; ++element, ++i) {
            levels.data<float>()[i] = values[bit_field(table.data<uint8_t>(), element, width)] - zero_point;
            chosen_scales.data<T>()[i] = operands.input(2).data<T>()[at];
          }
        }
      }
    }
  });
  const Tensor factors = converted<float>(chosen_scales);
  for (int64_t i = 0; i < levels.size(); ++i) levels.data<float>()[i] *= factors.data<float>()[i];
  convert_elements(levels, operands.output());
}

namespace {

constexpr OperatorRow kGatherBlockOperators[] = {
    in_domain(kMicrosoftDomain, {"GatherBlockQuantized", 1, {3, 4}, 1, make<GatherBlockQuantized>}),
};

}  // namespace

OperatorTable gather_block_operators() { return kGatherBlockOperators; }

}  // namespace turnout
