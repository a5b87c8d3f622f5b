#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// x [..., depth] times a matrix of a few bits for each weight, stored as [columns, blocks, bytes of a block]. Each
/// block has a scale and a zero point.
struct MatMulNBits final : Operator {
  enum Input : size_t { kX, kWeights, kScales, kZeroPoints, kGroups, kBias };

  MatMulNBits() = default;
  explicit MatMulNBits(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t blocks() const;
  /// As floats, [columns, blocks]. They are given packed, or as reals, or not at all.
  Tensor zero_points(const Tensor* given) const;

  int64_t depth = 0;
  int64_t columns = 0;
  int bits = 4;
  int64_t block_size = 0;
  /// The model allows x to be rounded to 8 bits, block by block.
  bool may_round_x = false;
};

}  // namespace turnout
