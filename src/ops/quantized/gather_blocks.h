#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// Gathers from a table that is quantised by blocks, and dequantises only what it takes. Inputs: the table, indices,
/// scales, optional zero points. In uint8, values of fewer bits are packed along the last axis.
struct GatherBlockQuantized final : Operator {
  explicit GatherBlockQuantized(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t per_byte(DataType type) const { return type == DataType::UInt8 ? 8 / bits : 1; }

  int64_t gather_axis;
  int64_t quantize_axis;
  /// 0 for the whole axis.
  int64_t block_size;
  int64_t bits;
};

}  // namespace turnout
