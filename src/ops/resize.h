#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Resize and Upsample. Inputs: x, optional roi, scales and sizes.
struct Resize final : Operator {
  explicit Resize(NodeReader& node);
  Traits traits() const override { return {.shape_inputs = 0b1100}; }
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// The input axis that each entry of roi, scales and sizes is for. Empty means all, in order.
  std::vector<int64_t> axes;
};

}  // namespace turnout
