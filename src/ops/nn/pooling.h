#pragma once

#include "ops/common/window.h"
#include "ops/operator.h"

namespace turnout {

enum class PoolKind { Max, Average, Lp };

/// MaxPool (with its optional second output, the indices), AveragePool and LpPool. A NaN in a window is its maximum.
struct Pool final : Operator {
  explicit Pool(PoolKind kind) : kind(kind) {}
  Pool(NodeReader& node, PoolKind kind);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// Throws if the window provably does not fit.
  Dims result_shape(const Dims& x) const;

  PoolKind kind;
  Window window;
  /// The average divides by the padding too, though never by what hangs over it.
  bool count_include_pad = false;
  bool column_major_indices = false;
  int64_t p = 2;
};

/// Pools over every axis after the first two.
struct GlobalPool final : Operator {
  explicit GlobalPool(PoolKind kind) : kind(kind) {}
  GlobalPool(NodeReader& node, PoolKind kind);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  PoolKind kind;
  int64_t p = 2;
};

}  // namespace turnout
