#pragma once

#include "ops/nn/convolution.h"
#include "ops/operator.h"

namespace turnout {

// Products of bytes less their zero points, summed in 32 bits, which wrap round. Inputs: x, the weights, and the
// optional zero point of each.

/// The zero points may be by row of x, and by column of the weights.
struct MatMulInteger final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

/// The weights may have a zero point for each filter.
struct ConvInteger final : Operator {
  explicit ConvInteger(Conv conv) : conv(std::move(conv)) {}
  explicit ConvInteger(NodeReader& node) : conv(node) {}
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  Conv conv;
};

}  // namespace turnout
