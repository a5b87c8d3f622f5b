#include "providers/gpu/formulas.h"

#include "ops/math/cast.h"
#include "ops/math/comparison.h"
#include "ops/math/elementwise.h"

namespace turnout::gpu {
namespace {

// clang-format off
std::string_view of_real(UnaryKind kind) {
  using enum UnaryKind;
  switch (kind) {
    case Abs: return "fabs({0})";
    case Neg: return "-{0}";
    case Sign: return "{0} > 0.0f ? 1.0f : {0} < 0.0f ? -1.0f : {0}";
    case Ceil: return "ceil({0})";
    case Floor: return "floor({0})";
    case Round: return "rint({0})";
    case Reciprocal: return "1.0f / {0}";
    case Sqrt: return "sqrt({0})";
    case Exp: return "exp({0})";
    case Log: return "log({0})";
    case Expm1: return "expm1({0})";
    case Log1p: return "log1p({0})";
    case Erf: return "erf({0})";
    case Sin: return "sin({0})";
    case Cos: return "cos({0})";
    case Tan: return "tan({0})";
    case Asin: return "asin({0})";
    case Acos: return "acos({0})";
    case Atan: return "atan({0})";
    case Sinh: return "sinh({0})";
    case Cosh: return "cosh({0})";
    case Tanh: return "tanh({0})";
    case Asinh: return "asinh({0})";
    case Acosh: return "acosh({0})";
    case Atanh: return "atanh({0})";
    case Relu: return "larger({0}, 0.0f)";
    case LeakyRelu: return "{0} < 0.0f ? {3} * {0} : {0}";
    case ThresholdedRelu: return "{0} > {3} ? {0} : 0.0f";
    case Elu: return "{0} < 0.0f ? {3} * expm1({0}) : {0}";
    case Celu: return "{0} < 0.0f ? {3} * expm1({0} / {3}) : {0}";
    case Selu: return "{4} * ({0} < 0.0f ? {3} * expm1({0}) : {0})";
    case Sigmoid: return "sigmoid({0})";
    case HardSigmoid: return "hard_sigmoid({0}, {3}, {4})";
    case HardSwish: return "{0} * hard_sigmoid({0}, 1.0f / 6.0f, 0.5f)";
    case Swish: return "{0} * sigmoid({3} * {0})";
    case Softplus: return "softplus({0})";
    case Softsign: return "{0} / (1.0f + fabs({0}))";
    case Mish: return "{0} * tanh(softplus({0}))";
    case Gelu: return "gelu({0})";
    case GeluTanh: return "gelu_tanh({0})";
    case Shrink: return "{0} < -{3} ? {0} + {4} : {0} > {3} ? {0} - {4} : 0.0f";
    default: return {};
  }
}

// Integers wrap round, which only unsigned ones may do.
std::string_view of_integer(UnaryKind kind) {
  using enum UnaryKind;
  switch (kind) {
    case Abs: return "{0} < 0 ? 0 - (u64){0} : (u64){0}";
    case Neg: return "0 - (u64){0}";
    case Sign: return "{0} < 0 ? -1 : {0} != 0";
    case Relu: return "{0} < 0 ? 0 : {0}";
    case Not: return "{0} == 0";
    case BitwiseNot: return "~{0}";
    default: return {};
  }
}

std::string_view of_reals(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
    case Add: return "{0} + {1}";
    case Sub: return "{0} - {1}";
    case Mul: return "rounded_product({0}, {1})";
    case Div: return "{0} / {1}";
    case Pow: return "power({0}, (float){1})";
    case FMod: return "fmod({0}, {1})";
    case Min: return "smaller({0}, {1})";
    case Max: return "larger({0}, {1})";
    case PRelu: return "{0} < 0.0f ? {0} * {1} : {0}";
    default: return {};
  }
}

std::string_view of_integers(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
    case Add: return "(u64){0} + (u64){1}";
    case Sub: return "(u64){0} - (u64){1}";
    case Mul: return "(u64){0} * (u64){1}";
    case Div: return "truncated_quotient({0}, {1})";
    case Mod: return "floored_remainder({0}, {1})";
    case FMod: return "truncated_remainder({0}, {1})";
    case Min: return "AT_MOST({0}, {1})";
    case Max: return "AT_LEAST({0}, {1})";
    case And: case BitwiseAnd: return "{0} & {1}";
    case Or: case BitwiseOr: return "{0} | {1}";
    case Xor: case BitwiseXor: return "{0} ^ {1}";
    default: return {};
  }
}

std::string_view of_relation(Relation relation) {
  switch (relation) {
    case Relation::Less: return "{0} < {1}";
    case Relation::LessOrEqual: return "{0} <= {1}";
    case Relation::Greater: return "{0} > {1}";
    case Relation::GreaterOrEqual: return "{0} >= {1}";
    default: return "{0} == {1}";
  }
}
// clang-format on

std::string_view of_cast(DataType from, DataType to) {
  if (to == DataType::Bool) return "{0} != 0";
  if (!is_floating(from) || is_floating(to)) return "{0}";
  return to == DataType::Int64 ? "float_to_i64({0})" : "float_to_int({0})";
}

std::string_view of_clip(const Edge* low, const Edge* high) {
  if (high == nullptr) return low != nullptr ? "AT_LEAST({0}, {1})" : "{0}";
  return low != nullptr ? "AT_MOST(AT_LEAST({0}, {1}), {2})" : "AT_MOST({0}, {2})";
}

std::string_view of_infinity(const IsInf& op) {
  if (!op.detect_negative) return op.detect_positive ? "{0} == INFINITE" : "0";
  return op.detect_positive ? "fabs({0}) == INFINITE" : "{0} == -INFINITE";
}

}  // namespace

std::string_view formula_of(const Node& node) {
  if (node.input(0) == nullptr || node.output() == nullptr) return {};
  const DataType type = node.input(0)->fact.type;
  if (const auto* op = node.as<Binary>()) {
    if (node.inputs().size() != 2) return {};
    return is_floating(type) ? of_reals(op->kind) : of_integers(op->kind);
  }
  if (const auto* op = node.as<Unary>()) return is_floating(type) ? of_real(op->kind) : of_integer(op->kind);
  if (const auto* op = node.as<Compare>()) return of_relation(op->relation);
  if (const auto* op = node.as<IsInf>()) return of_infinity(*op);
  if (node.as<Cast>() != nullptr || node.as<CastLike>() != nullptr) return of_cast(type, node.output()->fact.type);
  if (node.as<Clip>() != nullptr) return of_clip(node.input(1), node.input(2));
  if (node.as<Where>() != nullptr) return "{0} != 0 ? {1} : {2}";
  return node.as<IsNaN>() != nullptr ? "{0} != {0}" : "";
}

}  // namespace turnout::gpu
