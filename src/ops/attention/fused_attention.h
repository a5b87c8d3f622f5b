#pragma once

#include <vector>

#include "ops/operator.h"
#include "tensor/strides.h"

namespace turnout {

/// softmax(scale * Q K + mask) V, in floats, with NumPy's broadcasting. No file has this operator: a pass makes it.
/// Inputs: query, key, value and an optional mask. The first three have one rank and are read through a transposition.
struct FusedAttention final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// The shape of the scores, [..., queries, keys], given Q, K and the mask or null as they are stored.
  Dims scores_shape(const Dims& query, const Dims& key, const Dims* mask) const;

  /// As Transpose's `perm`, to [..., queries, depth], [..., depth, keys] and [..., keys, width], and from
  /// [..., queries, width]. The query's and the output's leave the last axis last.
  std::vector<int64_t> query_order;
  std::vector<int64_t> key_order;
  std::vector<int64_t> value_order;
  std::vector<int64_t> output_order;
  float scale = 1;
  /// Weights that come out as NaN, as those of a wholly masked row do, count as 0.
  bool zeroes_nan_weights = false;
};

/// Where an attention's operands lie: the strides of each along the axes of [..., rows, columns], broadcast.
struct AttentionLayout {
  enum Operand : size_t { Query, Key, Value, Mask, Output, kOperandCount };

  AttentionLayout(const FusedAttention& attention, const Operands& operands);

  /// The axes in front of the matrices.
  LoopNest heads = LoopNest({}, {});
  int64_t row_strides[kOperandCount] = {};
  int64_t column_strides[kOperandCount] = {};
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t width;
};

}  // namespace turnout
