#pragma once

#include <optional>

#include "ops/common/narrow.h"
#include "ops/operator.h"

namespace turnout {

/// Which scale and zero point an element has: the only one, one for each position on an axis, or one for each block.
struct Granularity {
  Granularity() = default;
  explicit Granularity(const NodeReader& node);
  /// Holds inputs 1 and 2 against input 0.
  void check(const Inference& node) const;

  int64_t axis = 1;
  /// 0 unless it is by blocks.
  int64_t block_size = 0;
};

/// Inputs: x, scale, optional zero point. To an integer type, NaN becomes the lowest value.
struct QuantizeLinear final : Operator {
  QuantizeLinear() = default;
  explicit QuantizeLinear(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  Granularity granularity;
  NarrowRounding rounding;
  std::optional<DataType> output_type;
  /// The type in which x is divided, where that is not the scale's.
  std::optional<DataType> precision;
};

/// Inputs: x, scale, optional zero point.
struct DequantizeLinear final : Operator {
  DequantizeLinear() = default;
  explicit DequantizeLinear(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  Granularity granularity;
  std::optional<DataType> output_type;
};

/// Outputs: x as uint8, its scale and its zero point.
struct DynamicQuantizeLinear final : Operator {
  struct Choice {
    float scale;
    uint8_t zero_point;
  };
  static Choice choose(float lowest, float highest);

  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

}  // namespace turnout
