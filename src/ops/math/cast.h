#pragma once

#include "ops/common/narrow.h"
#include "ops/operator.h"

namespace turnout {

class NodeReader;

struct Cast final : Operator {
  explicit Cast(DataType to, NarrowRounding rounding = {}) : to(to), rounding(rounding) {}
  explicit Cast(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  DataType to;
  NarrowRounding rounding;
};

/// Casts input 0 to the type of input 1.
struct CastLike final : Operator {
  explicit CastLike(NodeReader& node) : rounding(node) {}
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  NarrowRounding rounding;
};

}  // namespace turnout
