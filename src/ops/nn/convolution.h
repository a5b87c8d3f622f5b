#pragma once

#include "ops/common/window.h"
#include "ops/operator.h"

namespace turnout {

/// Inputs: x [N, C, ...], weights [M, C / group, ...], optional bias [M].
struct Conv final : Operator {
  Conv() = default;
  explicit Conv(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// Throws if the shapes provably do not fit.
  Dims result_shape(const Dims& x, const Dims& weights) const;

  Window window;
  int64_t group = 1;
};

/// Inputs: x [N, C, ...], weights [C, M / group, ...], optional bias [M].
struct ConvTranspose final : Operator {
  ConvTranspose() = default;
  explicit ConvTranspose(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// Throws if the shapes provably do not fit.
  Dims result_shape(const Dims& x, const Dims& weights) const;
  /// Input position i adds to the outputs `i * stride - pad_begin + k * dilation`. Pads may be negative.
  std::vector<WindowAxis> resolve(std::span<const int64_t> input, std::span<const int64_t> kernel_sizes) const;

  Window window;
  int64_t group = 1;
  std::vector<int64_t> output_padding;
  std::vector<int64_t> output_shape;
};

}  // namespace turnout
