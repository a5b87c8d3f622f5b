#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Outputs: the result, the last state, and optionally the state after each token.
struct LinearAttention final : Operator {
  enum Input : size_t { Query, Key, Value, Past, Decay, Beta };
  enum class Rule { GatedDelta, Linear, Gated, Delta };

  explicit LinearAttention(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// For heads of this size.
  float output_factor(int64_t depth) const;

  int64_t query_heads;
  int64_t key_heads;
  int64_t state_heads;
  int64_t output_heads = 0;
  float scale;
};

}  // namespace turnout
