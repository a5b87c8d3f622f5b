#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

enum class Relation { Equal, Less, LessOrEqual, Greater, GreaterOrEqual };

struct Compare final : Operator {
  explicit Compare(Relation relation) : relation(relation) {}
  bool is_mirrored() const { return relation == Relation::Greater || relation == Relation::GreaterOrEqual; }
  bool is_strict() const { return relation == Relation::Less || relation == Relation::Greater; }
  std::optional<Dim> prove(const Dim& a, const Dim& b) const;
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  Relation relation;
};

struct IsInf final : Operator {
  explicit IsInf(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  bool detect_negative;
  bool detect_positive;
};

}  // namespace turnout
