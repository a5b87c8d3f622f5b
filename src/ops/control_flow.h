#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Inputs: the condition, then the captures. Region 0 is the then branch, and region 1 the else branch.
struct If final : Operator {
  If() = default;
  explicit If(NodeReader& node);
  Traits traits() const override { return {.is_dynamic = true}; }
  void infer(Inference& node) const override;
  void evaluate_dynamic(const DynamicOperands& operands) const override;
};

}  // namespace turnout
