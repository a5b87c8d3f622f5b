#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// The shape of NumPy's matmul. Throws if the operands provably do not fit.
Dims matmul_shape(const Dims& a, const Dims& b);

struct MatMul final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

/// alpha * A * B + beta * C, where C is optional. From opset 29 on, A may have any rank but 0.
struct Gemm final : Operator {
  Gemm() = default;
  explicit Gemm(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  bool takes_any_rank = false;
};

}  // namespace turnout
