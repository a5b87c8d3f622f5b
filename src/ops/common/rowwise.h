#pragma once

#include "ops/operator.h"

namespace turnout {

/// An operator whose rows are independent, so a provider may share them among threads.
struct RowwiseOperator : Operator {
  /// Output 0 has a row for each.
  static int64_t row_count(const Operands& operands) { return operands.output().shape().front(); }

  /// In nanoseconds, roughly.
  virtual double row_cost() const = 0;
  virtual void evaluate_rows(const Operands& operands, int64_t begin, int64_t end) const = 0;

  void evaluate(const Operands& operands) const final { evaluate_rows(operands, 0, row_count(operands)); }
};

}  // namespace turnout
