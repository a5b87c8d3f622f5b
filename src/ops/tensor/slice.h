#pragma once

#include "ops/common/copy.h"
#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Inputs: data, starts, ends, optional axes and steps.
struct Slice final : Operator {
  explicit Slice(NodeReader& node);
  Traits traits() const override { return {.shape_inputs = 0b11110}; }
  void infer(Inference& node) const override;
  /// Where in the data the result lies.
  BoxLayout source_box(const Operands& operands) const;
  void evaluate(const Operands& operands) const override;
};

/// Inputs: data, optional sizes of the parts.
struct Split final : Operator {
  explicit Split(NodeReader& node);
  Traits traits() const override { return {.shape_inputs = 0b10}; }
  Dims part_sizes(const Inference& node, const Dim& total) const;
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t axis;
  bool last_may_be_smaller;
};

}  // namespace turnout
