#pragma once

#include "ops/operator.h"

namespace turnout {

class NodeReader;

enum class UnaryKind {
  // clang-format off
  Abs, Neg, Sign, Ceil, Floor, Round, Reciprocal, Sqrt, Exp, Log, Erf,
  Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
  Relu, LeakyRelu, ThresholdedRelu, Elu, Celu, Selu, Sigmoid, HardSigmoid, HardSwish, Swish, Softplus, Softsign, Mish,
  Gelu, GeluTanh, Shrink, Not, BitwiseNot, Expm1, Log1p,
  // clang-format on
};

/// A function of each element, to the same type.
struct Unary final : Operator {
  explicit Unary(UnaryKind kind, float alpha = 0, float beta = 0) : kind(kind), alpha(alpha), beta(beta) {}
  Unary(NodeReader& node, UnaryKind kind);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// The function itself, in place.
  void apply(std::span<double> values) const;

  UnaryKind kind;
  /// As in ONNX. Selu's gamma is `beta`; Shrink's lambd and bias are `alpha` and `beta`.
  float alpha = 0;
  float beta = 0;
};

enum class BinaryKind {
  // clang-format off
  Add, Sub, Mul, Div, Pow, Mod, FMod, Min, Max, Mean, PRelu,
  And, Or, Xor, BitwiseAnd, BitwiseOr, BitwiseXor, ShiftLeft, ShiftRight,
  // clang-format on
};

/// Combines inputs under NumPy's broadcasting, to the first one's type. Add (as Sum), Min, Max and Mean take any
/// number.
struct Binary final : Operator {
  explicit Binary(BinaryKind kind) : kind(kind) {}
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  BinaryKind kind;
};

/// Inputs: x, and the optional scalars min and max. A NaN in x stays; if min exceeds max the result is max.
struct Clip final : Operator {
  Clip() = default;
  explicit Clip(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

struct Where final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

struct IsNaN final : Operator {
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;
};

}  // namespace turnout
