#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

enum class ReduceKind { Sum, Mean, Max, Min, Prod, SumSquare, L1, L2, LogSum, LogSumExp };

/// Inputs: data, optional axes. A NaN among the elements is their maximum and their minimum.
struct Reduce final : Operator {
  Reduce(ReduceKind kind, bool keep_dims) : kind(kind), keep_dims(keep_dims) {}
  Reduce(NodeReader& node, ReduceKind kind);
  Traits traits() const override { return {.shape_inputs = 0b10}; }
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// Which axes are reduced, given the second input or null. Throws if one is out of range.
  std::vector<bool> reduced_axes(size_t rank, const Tensor* axes) const;

  ReduceKind kind;
  bool keep_dims = true;
  bool noop_with_empty_axes = false;
};

}  // namespace turnout
