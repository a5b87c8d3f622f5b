#pragma once

#include <optional>

#include "ops/nn/convolution.h"
#include "providers/cpu/epilogue.h"

namespace turnout::cpu {

/// MatMulInteger, or ConvInteger in channels-last, with what follows it. x has one zero point, and the weights one or
/// one for each channel. The epilogue applies once the result is no longer int32.
struct IntegerProduct final : WeightedOperator {
  /// The factor is known only in the run, and is one float or one for each channel.
  enum Input : size_t { kZeroPoint = kResidual + 1, kWeightZeroPoints, kFactor };

  std::shared_ptr<WeightedOperator> copy() const override { return std::make_shared<IntegerProduct>(*this); }
  DataType result_type() const override { return result; }
  Dims product_shape(const Dims& x, const Dims& weights) const override;
  Dim channels(const Dims& weights) const override { return conv ? weights.front() : weights.back(); }
  std::unique_ptr<Kernel> make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const override;

  std::optional<Conv> conv;
  /// One for each channel, or empty.
  std::vector<int32_t> integer_bias;
  DataType result = DataType::Int32;
  /// For a result of bytes, which has neither residual nor activation.
  ByteScale result_scale;
};

/// Takes blocks of a product's sums through its epilogue and into its result, during one run.
class SumWriter {
 public:
  SumWriter(const IntegerProduct& op, const Machine& machine, const Operands& operands, void* y, const Finish& finish);

  /// `block` has the sums, their sizes, and what corrects them for the zero points.
  void write(SumBlock block, int64_t row, int64_t column) const;

 private:
  const IntegerProduct& op_;
  const VectorKernels& vector_;
  const Tensor* factor_;
  int64_t channels_;
  std::byte* y_;
  const Finish& finish_;
};

/// 0 if it is left out.
int32_t zero_point_at(const Tensor* zero_points, int64_t index);

/// Null unless each filter sees one channel through a small window, and the weights are constant.
std::unique_ptr<Kernel> make_integer_depthwise_kernel(const IntegerProduct& op, const Node& node,
                                                      const Machine& machine);

}  // namespace turnout::cpu
