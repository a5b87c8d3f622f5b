#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

struct Gather final : Operator {
  explicit Gather(NodeReader& node);
  void infer(Inference& node) const override;
  static void track(Inference& node);
  void evaluate(const Operands& operands) const override;

  int64_t axis;
};

struct GatherElements final : Operator {
  explicit GatherElements(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t axis;
};

struct GatherND final : Operator {
  explicit GatherND(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t batch_rank;
};

}  // namespace turnout
