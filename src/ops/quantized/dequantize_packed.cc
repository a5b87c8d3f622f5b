#include <algorithm>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/quantized/gguf_blocks.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct DequantizePacked final : Operator {
  explicit DequantizePacked(NodeReader& node)
      : format(find_gguf_format(node.text("format"))),
        shape(node.integers("shape")),
        type(node.data_type("output_dtype", DataType::Float32)) {
    require(format != nullptr, ErrorCode::InvalidGraph, "ONNX has no format '{}'", node.text("format"));
    require(format->decode != nullptr, ErrorCode::NotImplemented, "the format {} is not supported", format->name);
    require(is_floating(type), ErrorCode::InvalidGraph, "the result may not be of type {}", type_name(type));
    require(!shape.empty() && std::ranges::min(shape) >= 0 && shape.back() % format->elements == 0,
            ErrorCode::InvalidGraph, "the shape {} does not end in whole blocks of {}", to_string(shape),
            format->elements);
  }

  void infer(Inference& node) const override {
    require(node.type(0) == DataType::UInt8, ErrorCode::InvalidGraph, "the blocks must be given as uint8");
    node.set_type(0, type);
    node.set_shape(0, to_dims(shape));
    require_shape(node, 0, {Dim(element_count(shape) / format->elements) * format->bytes});
  }

  void evaluate(const Operands& operands) const override {
    Tensor y = workspace<float>(operands.output());
    const auto* block = operands.input(0).data<uint8_t>();
    for (int64_t first = 0; first < y.size(); first += format->elements, block += format->bytes) {
      for (int i = 0; i < format->elements; ++i) y.data<float>()[first + i] = format->decode(block, i);
    }
    store(y, operands.output());
  }

  const GgufFormat* format;
  Shape shape;
  DataType type;
};

constexpr OperatorRow kDequantizePackedOperators[] = {
    {"DequantizePacked", 29, 1, 1, make<DequantizePacked>},
};

}  // namespace

OperatorTable dequantize_packed_operators() { return kDequantizePackedOperators; }

}  // namespace turnout
