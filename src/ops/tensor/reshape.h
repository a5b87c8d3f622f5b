#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Passes a value on.
struct Identity final : Operator {
  Traits traits() const override { return {.is_view = true, .takes_any_value = true}; }
  void infer(Inference& node) const override;
  void evaluate_dynamic(const DynamicOperands& operands) const override;
};

/// Inputs: data, shape.
struct Reshape final : Operator {
  explicit Reshape(bool allow_zero) : allow_zero(allow_zero) {}
  explicit Reshape(NodeReader& node);
  Traits traits() const override { return {.shape_inputs = 0b10, .is_view = true}; }
  void infer(Inference& node) const override;

  /// A 0 in the shape is a size, and does not copy the input's.
  bool allow_zero = false;
};

/// Inputs: data, axes.
struct Unsqueeze final : Operator {
  Unsqueeze() = default;
  explicit Unsqueeze(NodeReader& node);
  Traits traits() const override { return {.shape_inputs = 0b10, .is_view = true}; }
  void infer(Inference& node) const override;
};

}  // namespace turnout
