#pragma once

#include "ops/quantized/matmul_nbits.h"
#include "providers/cpu/epilogue.h"

namespace turnout::cpu {

/// MatMulNBits with constant weights of 4 or 8 bits, which stay that small in memory.
struct BlockDense final : WeightedOperator {
  std::shared_ptr<WeightedOperator> copy() const override { return std::make_shared<BlockDense>(*this); }
  Dims product_shape(const Dims& x, const Dims& weights) const override;
  Dim channels(const Dims& /*weights*/) const override { return format.columns; }
  std::unique_ptr<Kernel> make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const override;
  bool can_scale_weights() const override { return scale_type() == DataType::Float32; }
  bool takes_gate() const override { return true; }

  /// As they are kept.
  DataType scale_type() const;

  MatMulNBits format;
  ConstantPtr scales;
  /// Optional.
  ConstantPtr zero_points;
};

}  // namespace turnout::cpu
