// Operators that are a float one between DequantizeLinear and QuantizeLinear.

#include <numeric>

#include "base/error.h"
#include "ops/quantized/forwarded_attributes.h"
#include "ops/recipe.h"
#include "ops/registry.h"

namespace turnout {
namespace {

Edge* required_input(Recipe& r, size_t index) {
  require(r.input(index) != nullptr, ErrorCode::InvalidGraph, "input {} is required, but is left out", index);
  return r.input(index);
}

/// The input at `first`, whose scale and zero point follow it.
Edge* real_operand(Recipe& r, size_t first) {
  return r.op("DequantizeLinear", {required_input(r, first), required_input(r, first + 1), r.input(first + 2)});
}

/// By the scale at `first` and the zero point that follows it; without one, to the type of input `like`.
std::vector<Edge*> quantized_result(Recipe& r, Edge* y, size_t first, size_t like = 0) {
  return {r.op("QuantizeLinear", {y, required_input(r, first), r.input(first + 1)},
               {{"output_dtype", static_cast<int64_t>(r.input(like)->fact.type)}})};
}

struct QLinearBinary final : Composite {
  explicit QLinearBinary(bool multiplies) : multiplies(multiplies) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    return quantized_result(r, r.op(multiplies ? "Mul" : "Add", {real_operand(r, 0), real_operand(r, 3)}), 6);
  }

  bool multiplies;
};

struct QLinearSigmoid final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    return quantized_result(r, r.op("Sigmoid", {real_operand(r, 0)}), 3);
  }
};

struct QLinearLeakyRelu final : Composite {
  explicit QLinearLeakyRelu(NodeReader& node) : alpha(node.real("alpha", 0.01F)) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    return quantized_result(r, r.op("LeakyRelu", {real_operand(r, 0)}, {{"alpha", alpha}}), 3);
  }

  float alpha;
};

struct QLinearSoftmax final : Composite {
  explicit QLinearSoftmax(NodeReader& node) : axis(node.integer("axis", -1)), flattens(node.integer("opset") < 13) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = real_operand(r, 0);
    if (!flattens) return quantized_result(r, r.op("Softmax", {x}, {{"axis", axis}}), 3);
    Edge* rows = r.op("Softmax", {r.op("Flatten", {x}, {{"axis", axis}})});
    return quantized_result(r, r.reshape_to(rows, {r.op("Shape", {r.input(0)})}), 3);
  }

  int64_t axis;
  bool flattens;
};

struct QLinearPool final : Composite {
  QLinearPool(NodeReader& node, bool is_global)
      : attributes(window_attributes(node)), is_global(is_global), channels_last(node.flag("channels_last")) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    const auto pool = [&](Edge* x) {
      return r.ops(1, is_global ? "GlobalAveragePool" : "AveragePool", {x}, attributes)[0];
    };
    Edge* x = real_operand(r, 0);
    if (!channels_last) return quantized_result(r, pool(x), 3);
    require(Recipe::rank_of(x) >= 3, ErrorCode::InvalidArgument, "input 0 must have a rank of at least 3");
    Recipe::Integers there(Recipe::rank_of(x));
    std::iota(there.begin(), there.end(), 0);
    Recipe::Integers back = there;
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
    return quantized_result(r, r.transpose(pool(r.transpose(x, there)), back), 3);
  }

  PlainAttributes attributes;
  bool is_global;
  bool channels_last;
};

struct QLinearConcat final : Composite {
  explicit QLinearConcat(NodeReader& node) : axis(node.integer("axis")) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    std::vector<Edge*> parts;
    for (size_t first = 2; first < r.node().inputs().size(); first += 3) parts.push_back(real_operand(r, first));
    return quantized_result(r, r.concat(std::move(parts), axis), 0, 2);
  }

  int64_t axis;
};

struct QLinearWhere final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    return quantized_result(r, r.op("Where", {r.input(0), real_operand(r, 1), real_operand(r, 4)}), 7, 1);
  }
};

/// Only its weights are quantised here: x and the state stay floats.
struct DynamicQuantizeLstm final : Composite {
  explicit DynamicQuantizeLstm(NodeReader& node) {
    forward_attributes(
        node, {"hidden_size", "input_forget"}, [&](const char* name) { return node.integer(name); }, attributes);
    forward_attributes(
        node, {"activation_alpha", "activation_beta"}, [&](const char* name) { return node.reals(name); }, attributes);
    if (node.has("activations")) attributes.emplace("activations", node.texts("activations"));
    if (node.has("clip")) attributes.emplace("clip", node.real("clip"));
    if (node.has("direction")) attributes.emplace("direction", node.text("direction"));
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    const auto weights = [&r](size_t values, size_t scale) {
      const auto parameter = [&r](size_t index) {
        return r.reshape(r.cast(required_input(r, index), DataType::Float32), {0, -1, 1});
      };
      Edge* levels = r.cast(r.transpose(r.input(values), {0, 2, 1}), DataType::Float32);
      return r.op("Mul", {r.op("Sub", {levels, parameter(scale + 1)}), parameter(scale)});
    };
    return r.ops(
        3, "LSTM",
        {r.input(0), weights(1, 8), weights(2, 10), r.input(3), r.input(4), r.input(5), r.input(6), r.input(7)},
        attributes);
  }

  PlainAttributes attributes;
};

constexpr OperatorRow kQLinearOperators[] = {
    in_domain(kMicrosoftDomain, {"DynamicQuantizeLSTM", 1, {3, 12}, {0, 3}, make<DynamicQuantizeLstm>}),
    in_domain(kMicrosoftDomain, {"QLinearAdd", 1, {2, 8}, 1, make<QLinearBinary, false>}),
    in_domain(kMicrosoftDomain, {"QLinearAveragePool", 1, {2, 5}, 1, make<QLinearPool, false>}),
    in_domain(kMicrosoftDomain, {"QLinearConcat", 1, {5, Arity::kAny}, 1, make<QLinearConcat>}),
    in_domain(kMicrosoftDomain, {"QLinearGlobalAveragePool", 1, 5, 1, make<QLinearPool, true>}),
    in_domain(kMicrosoftDomain, {"QLinearLeakyRelu", 1, {2, 5}, 1, make<QLinearLeakyRelu>}),
    in_domain(kMicrosoftDomain, {"QLinearMul", 1, {2, 8}, 1, make<QLinearBinary, true>}),
    in_domain(kMicrosoftDomain, {"QLinearSigmoid", 1, {2, 5}, 1, make<QLinearSigmoid>}),
    in_domain(kMicrosoftDomain, {"QLinearSoftmax", 1, {2, 5}, 1, make<QLinearSoftmax>}),
    in_domain(kMicrosoftDomain, {"QLinearWhere", 1, 9, 1, make<QLinearWhere>}),
};

}  // namespace

OperatorTable qlinear_operators() { return kQLinearOperators; }

}  // namespace turnout
