#pragma once

#include "ops/operator.h"
#include "turnout/model_info.h"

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

/// Inputs: optional trip count and condition, the carried values, the captures. The body takes the iteration's number,
/// the condition and the carried values; it gives the condition, the carried values, and values to stack.
struct Loop final : Operator {
  static constexpr size_t kFirstCarried = 2;

  explicit Loop(NodeReader& node);
  Traits traits() const override { return {.is_dynamic = true}; }
  void infer(Inference& node) const override;
  void evaluate_dynamic(const DynamicOperands& operands) const override;

  size_t carried_count = 0;
  /// Each is [] or [1], as the body declares.
  Shape counter_shape;
  Shape condition_shape;
  std::vector<ValueInfo> stacked;

 private:
  bool infer_body(const Inference& node, std::vector<Fact>& carried) const;
  Shape empty_stack_shape(size_t index) const;
  Fact stack_fact(size_t index, const Fact& part, bool runs_at_least_once) const;
  Tensor stack(size_t index, const std::vector<Tensor>& parts) const;
};

}  // namespace turnout
