#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

struct Cast final : Operator {
  explicit Cast(DataType to) : to(to) {}
  explicit Cast(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  DataType to;
};

/// Casts input 0 to the type of input 1.
struct CastLike final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

}  // namespace turnout
