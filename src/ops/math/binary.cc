#include <cmath>

#include "ops/common/broadcast.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/scalar_math.h"
#include "ops/common/tracking.h"
#include "ops/math/elementwise.h"
#include "ops/registry.h"

namespace turnout {
namespace {

using enum BinaryKind;

Types binary_types(BinaryKind kind) {
  if (kind == And || kind == Or || kind == Xor) return Types::Bool;
  if (kind == BitwiseAnd || kind == BitwiseOr || kind == BitwiseXor || kind == ShiftLeft || kind == ShiftRight) {
    return Types::Integer;
  }
  return kind == Mean ? Types::Floating : Types::Numeric;
}

/// True for -1, by which the processor refuses to divide the lowest integer. Throws for 0.
template <typename T>
bool is_awkward_divisor(T divisor) {
  require(divisor != 0, ErrorCode::InvalidArgument, "an integer is divided by zero");
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

template <typename T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (is_awkward_divisor(b)) return wrapping_subtract(T{0}, a);
  }
  return a / b;
}

template <typename T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return is_awkward_divisor(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if (rest == 0) return static_cast<T>(std::copysign(0.0, static_cast<double>(b)));
  return is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <typename T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (is_negative(exponent) && magnitude(base) != 1) return quotient(T{0}, base);
    T result = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = wrapping_multiply(result, base);
      base = wrapping_multiply(base, base);
    }
    return result;
  } else {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  }
}

template <typename T>
T shift_left(T value, T bits) {
  return static_cast<uint64_t>(bits) < 64 ? static_cast<T>(static_cast<uint64_t>(value) << bits) : 0;
}

template <typename T>
T shift_right(T value, T bits) {
  if (static_cast<uint64_t>(bits) < 64) return value >> bits;
  return is_negative(value) ? ~T{0} : 0;
}

template <typename T>
void apply(BinaryKind kind, const Tensor& a, const Tensor& b, Tensor& result) {
  const auto run = [&](auto function) { combine<T>(a, b, result, function); };
  if (kind == Add || kind == Mean) run([](T x, T y) { return wrapping_add(x, y); });
  if (kind == Sub) run([](T x, T y) { return wrapping_subtract(x, y); });
  if (kind == Mul) run([](T x, T y) { return wrapping_multiply(x, y); });
  if (kind == Div) run([](T x, T y) { return quotient(x, y); });
  if (kind == Pow) run([](T x, T y) { return power(x, y); });
  if (kind == Mod) run([](T x, T y) { return floored_remainder(x, y); });
  if (kind == FMod) run([](T x, T y) { return truncated_remainder(x, y); });
  if (kind == Min) run([](T x, T y) { return smaller(x, y); });
  if (kind == Max) run([](T x, T y) { return larger(x, y); });
  if (kind == PRelu) run([](T x, T slope) { return is_negative(x) ? wrapping_multiply(x, slope) : x; });
  if constexpr (std::is_integral_v<T>) {
    if (kind == BitwiseAnd) run([](T x, T y) { return x & y; });
    if (kind == BitwiseOr) run([](T x, T y) { return x | y; });
    if (kind == BitwiseXor) run([](T x, T y) { return x ^ y; });
    if (kind == ShiftLeft) run([](T x, T y) { return shift_left(x, y); });
    if (kind == ShiftRight) run([](T x, T y) { return shift_right(x, y); });
  }
}

void apply_to_bools(BinaryKind kind, const Tensor& a, const Tensor& b, Tensor& result) {
  if (kind == And) combine<bool>(a, b, result, std::bit_and<bool>());
  if (kind == Or) combine<bool>(a, b, result, std::bit_or<bool>());
  if (kind == Xor) combine<bool>(a, b, result, std::not_equal_to<bool>());
}

std::optional<Dim> apply_to_sizes(BinaryKind kind, const Dim& a, const Dim& b) {
  if (kind == Add) return a + b;
  if (kind == Sub) return a - b;
  if (kind == Mul || kind == And) return a * b;
  if (kind == Min) return min(a, b);
  if (kind == Max || kind == Or) return max(a, b);
  // Div rounds towards zero, which is the floor only if nothing is negative.
  if (!a.is_provably_nonnegative() || !b.is_provably_nonnegative()) return std::nullopt;
  if (kind == Div) return floor_div(a, b);
  if (kind == Mod || kind == FMod) return a - floor_div(a, b) * b;
  return std::nullopt;
}

template <BinaryKind kKind>
OperatorPtr make_binary(NodeReader& node) {
  // The old PRelu has one slope for each channel.
  const std::optional<int64_t> axis = kKind == PRelu ? std::optional<int64_t>(1) : std::nullopt;
  return with_old_broadcasting(std::make_shared<const Binary>(kKind), node, false, axis);
}

OperatorPtr make_mod(NodeReader& node) { return std::make_shared<const Binary>(node.flag("fmod") ? FMod : Mod); }

OperatorPtr make_shift(NodeReader& node) {
  require(node.has("direction"), ErrorCode::InvalidGraph, "the attribute 'direction' is required");
  return std::make_shared<const Binary>(node.choice<bool>("direction", {"LEFT", "RIGHT"}) ? ShiftRight : ShiftLeft);
}

constexpr OperatorRow kBinaryOperators[] = {
    {"Add", 1, 2, 1, make_binary<Add>},
    {"And", 1, 2, 1, make_binary<And>},
    {"BitShift", 11, 2, 1, make_shift},
    {"BitwiseAnd", 18, 2, 1, make<Binary, BitwiseAnd>},
    {"BitwiseOr", 18, 2, 1, make<Binary, BitwiseOr>},
    {"BitwiseXor", 18, 2, 1, make<Binary, BitwiseXor>},
    {"Div", 1, 2, 1, make_binary<Div>},
    {"Max", 1, {1, Arity::kAny}, 1, make<Binary, Max>},
    {"Mean", 1, {1, Arity::kAny}, 1, make<Binary, Mean>},
    {"Min", 1, {1, Arity::kAny}, 1, make<Binary, Min>},
    {"Mod", 10, 2, 1, make_mod},
    {"Mul", 1, 2, 1, make_binary<Mul>},
    {"Or", 1, 2, 1, make_binary<Or>},
    {"PRelu", 1, 2, 1, make_binary<PRelu>},
    {"Pow", 1, 2, 1, make_binary<Pow>},
    {"Sub", 1, 2, 1, make_binary<Sub>},
    {"Sum", 1, {1, Arity::kAny}, 1, make<Binary, Add>},
    {"Xor", 1, 2, 1, make_binary<Xor>},
};

}  // namespace

OperatorTable binary_operators() { return kBinaryOperators; }

void Binary::infer(Inference& node) const {
  require_type(node, 0, binary_types(kind));
  if (kind == Pow) {
    require_type(node, 1, Types::Numeric);
  } else {
    require_same_types(node, 0);
  }
  const Dims shape = broadcast_inputs(node);
  node.set_shape(0, shape);
  if (node.input_count() != 2) return;
  track_pairs(node, shape, [this](const Dim& a, const Dim& b) { return apply_to_sizes(kind, a, b); });
}

void Binary::evaluate(const Operands& operands) const {
  Tensor& result = operands.output();
  if (operands.inputs.size() == 1) return copy_elements(operands.input(0), result);
  if (result.type() == DataType::Bool) return apply_to_bools(kind, operands.input(0), operands.input(1), result);
  const DataType exponent = operands.input(1).type();
  const bool mixes_types = exponent != result.type() && (is_floating(exponent) || is_floating(result.type()));
  with_wide_type(mixes_types ? DataType::Float64 : result.type(), [&]<typename T>(T) {
    Tensor work = workspace<T>(result);
    for (size_t i = 1; i < operands.inputs.size(); ++i) {
      apply<T>(kind, i == 1 ? converted<T>(operands.input(0)) : work, converted<T>(operands.input(i)), work);
    }
    if (kind == Mean) apply<T>(Div, work, make_scalar(static_cast<T>(operands.inputs.size())), work);
    store(work, result);
  });
}

}  // namespace turnout
