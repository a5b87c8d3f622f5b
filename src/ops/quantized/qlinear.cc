// Operators that are a float one between DequantizeLinear and QuantizeLinear.

#include <numeric>

#include "base/error.h"
#include "ops/graph_builder.h"
#include "ops/quantized/forwarded_attributes.h"
#include "ops/registry.h"

namespace turnout {
namespace {

Edge* required_input(GraphBuilder& g, size_t index) {
  require(g.input(index) != nullptr, ErrorCode::InvalidGraph, "input {} is required, but is left out", index);
  return g.input(index);
}

/// The input at `first`, whose scale and zero point follow it.
Edge* real_operand(GraphBuilder& g, size_t first) {
  return g.op("DequantizeLinear", {required_input(g, first), required_input(g, first + 1), g.input(first + 2)});
}

/// By the scale at `first` and the zero point that follows it; without one, to the type of input `like`.
std::vector<Edge*> quantized_result(GraphBuilder& g, Edge* y, size_t first, size_t like = 0) {
  return {g.op("QuantizeLinear", {y, required_input(g, first), g.input(first + 1)},
               {{"output_dtype", static_cast<int64_t>(g.input(like)->fact.type)}})};
}

struct QLinearBinary final : FunctionOp {
  explicit QLinearBinary(bool multiplies) : multiplies(multiplies) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return quantized_result(g, g.op(multiplies ? "Mul" : "Add", {real_operand(g, 0), real_operand(g, 3)}), 6);
  }

  bool multiplies;
};

struct QLinearSigmoid final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return quantized_result(g, g.op("Sigmoid", {real_operand(g, 0)}), 3);
  }
};

struct QLinearLeakyRelu final : FunctionOp {
  explicit QLinearLeakyRelu(NodeReader& node) : alpha(node.real("alpha", 0.01F)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return quantized_result(g, g.op("LeakyRelu", {real_operand(g, 0)}, {{"alpha", alpha}}), 3);
  }

  float alpha;
};

struct QLinearSoftmax final : FunctionOp {
  explicit QLinearSoftmax(NodeReader& node) : axis(node.integer("axis", -1)), flattens(node.integer("opset") < 13) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = real_operand(g, 0);
    if (!flattens) return quantized_result(g, g.op("Softmax", {x}, {{"axis", axis}}), 3);
    Edge* rows = g.op("Softmax", {g.op("Flatten", {x}, {{"axis", axis}})});
    return quantized_result(g, g.reshape_to(rows, {g.op("Shape", {g.input(0)})}), 3);
  }

  int64_t axis;
  bool flattens;
};

struct QLinearPool final : FunctionOp {
  QLinearPool(NodeReader& node, bool is_global)
      : attributes(window_attributes(node)), is_global(is_global), channels_last(node.flag("channels_last")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const auto pool = [&](Edge* x) {
      return g.ops(1, is_global ? "GlobalAveragePool" : "AveragePool", {x}, attributes)[0];
    };
    Edge* x = real_operand(g, 0);
    if (!channels_last) return quantized_result(g, pool(x), 3);
    require(GraphBuilder::rank_of(x) >= 3, ErrorCode::InvalidArgument, "input 0 must have a rank of at least 3");
    GraphBuilder::Integers there(GraphBuilder::rank_of(x));
    std::iota(there.begin(), there.end(), 0);
    GraphBuilder::Integers back = there;
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
    return quantized_result(g, g.transpose(pool(g.transpose(x, there)), back), 3);
  }

  PlainAttributes attributes;
  bool is_global;
  bool channels_last;
};

struct QLinearConcat final : FunctionOp {
  explicit QLinearConcat(NodeReader& node) : axis(node.integer("axis")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    std::vector<Edge*> parts;
    for (size_t first = 2; first < g.node().inputs().size(); first += 3) parts.push_back(real_operand(g, first));
    return quantized_result(g, g.concat(std::move(parts), axis), 0, 2);
  }

  int64_t axis;
};

struct QLinearWhere final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return quantized_result(g, g.op("Where", {g.input(0), real_operand(g, 1), real_operand(g, 4)}), 7, 1);
  }
};

/// Only its weights are quantised here: x and the state stay floats.
struct DynamicQuantizeLstm final : FunctionOp {
  explicit DynamicQuantizeLstm(NodeReader& node) {
    forward_attributes(
        node, {"hidden_size", "input_forget"}, [&](const char* name) { return node.integer(name); }, attributes);
    forward_attributes(
        node, {"activation_alpha", "activation_beta"}, [&](const char* name) { return node.reals(name); }, attributes);
    if (node.has("activations")) attributes.emplace("activations", node.texts("activations"));
    if (node.has("clip")) attributes.emplace("clip", node.real("clip"));
    if (node.has("direction")) attributes.emplace("direction", node.text("direction"));
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const auto weights = [&g](size_t values, size_t scale) {
      const auto parameter = [&g](size_t index) {
        return g.reshape(g.cast(required_input(g, index), DataType::Float32), {0, -1, 1});
      };
      Edge* levels = g.cast(g.transpose(g.input(values), {0, 2, 1}), DataType::Float32);
      return g.op("Mul", {g.op("Sub", {levels, parameter(scale + 1)}), parameter(scale)});
    };
    return g.ops(
        3, "LSTM",
        {g.input(0), weights(1, 8), weights(2, 10), g.input(3), g.input(4), g.input(5), g.input(6), g.input(7)},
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
