#pragma once

#include <optional>
#include <utility>

#include "ops/operator.h"

namespace turnout {

class NodeReader;

struct Transpose final : Operator {
  explicit Transpose(std::vector<int64_t> perm) : perm(std::move(perm)) {}
  explicit Transpose(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// The input axis behind each output axis. Throws unless that is a permutation of `rank` axes.
  std::vector<int64_t> order(size_t rank) const;

  /// Absent means reversed.
  std::optional<std::vector<int64_t>> perm;
};

struct Concat final : Operator {
  explicit Concat(int64_t axis) : axis(axis) {}
  explicit Concat(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t axis;
};

/// Inputs: data, shape.
struct Expand final : Operator {
  Traits traits() const override { return {.shape_inputs = 0b10}; }
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

}  // namespace turnout
