#include "providers/cpu/quantized/integer_product.h"

#include "ops/math/matmul.h"
#include "providers/cpu/channels_last.h"
#include "tensor/strides.h"

namespace turnout::cpu {

Dims IntegerProduct::product_shape(const Dims& x, const Dims& weights) const {
  return conv ? ChannelsLastConv(*conv).product_shape(x, weights) : matmul_shape(x, weights);
}

int32_t zero_point_at(const Tensor* zero_points, int64_t index) {
  if (zero_points == nullptr) return 0;
  const int32_t byte = zero_points->data<uint8_t>()[zero_points->size() == 1 ? 0 : index];
  return zero_points->type() == DataType::Int8 && byte >= 128 ? byte - 256 : byte;
}

SumWriter::SumWriter(const IntegerProduct& op, const Machine& machine, const Operands& operands, void* y,
                     const Finish& finish)
    : op_(op),
      vector_(machine.vector),
      factor_(operands.optional_input(IntegerProduct::kFactor)),
      channels_(op.conv ? operands.input(1).shape().front() : operands.input(1).shape().back()),
      y_(static_cast<std::byte*>(y)),
      finish_(finish) {}

void SumWriter::write(SumBlock block, int64_t row, int64_t column) const {
  using enum SumBlock::Target;
  const auto from_column = [column](const auto& values) { return values.empty() ? nullptr : values.data() + column; };
  const int64_t start = row * channels_ + column;
  block.integer_bias = from_column(op_.integer_bias);
  if (factor_ != nullptr && factor_->size() == 1) block.factor = *factor_->data<float>();
  if (factor_ != nullptr && factor_->size() != 1) block.column_factors[0] = factor_->data<float>() + column;
  block.column_factors[1] = from_column(op_.epilogue.scale);
  block.bias = from_column(op_.epilogue.bias);
  block.residual = finish_.residual != nullptr ? finish_.residual + start : nullptr;
  block.clamp = finish_.clamp;
  block.kind = op_.result == DataType::Int32 ? Integers : op_.result == DataType::Float32 ? Floats : Bytes;
  block.target_scale = op_.result_scale;
  block.target = y_ + start * (block.kind == Bytes ? 1 : 4);
  block.target_stride = channels_;
  vector_.finish_sums(block);
  if (finish_.activation == nullptr) return;
  auto* floats = static_cast<float*>(block.target);
  const ElementSource source = {floats, channels_};
  finish_.activation->run(vector_, {&source, 1}, floats, channels_, block.rows, block.columns);
}

}  // namespace turnout::cpu
