// onnxruntime's activations, and its products that end in one.
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/registry.h"

#include <numeric>

namespace turnout {
namespace {

/// Inputs: data, and optionally a bias.
struct BiasedGelu final : FunctionOp {
  explicit BiasedGelu(bool uses_tanh) : uses_tanh(uses_tanh) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Gelu", {sum_of(g, g.input(0), g.input(1))}, {{"approximate", uses_tanh ? "tanh" : "none"}})};
  }

  bool uses_tanh;
};

struct QuickGelu final : FunctionOp {
  explicit QuickGelu(NodeReader& node) : alpha(node.real("alpha", 1.702F)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Swish", {g.input(0)}, {{"alpha", alpha}})};
  }

  float alpha;
};

struct FusedMatMul final : FunctionOp {
  explicit FusedMatMul(NodeReader& node)
      : alpha(node.real("alpha", 1)),
        transposes{node.flag("transA"), node.flag("transB")},
        has_batch_inside{node.flag("transBatchA"), node.flag("transBatchB")} {}

  Edge* operand(GraphBuilder& g, size_t side) const {
    Edge* x = g.input(side);
    if ((!transposes[side] && !has_batch_inside[side]) || GraphBuilder::rank_of(x) < 2) return x;
    GraphBuilder::Integers order(GraphBuilder::rank_of(x));
    std::iota(order.begin(), order.end(), 0);
    if (has_batch_inside[side]) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (transposes[side]) std::swap(order.back(), order[order.size() - 2]);
    return g.transpose(x, order);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* product = g.op("MatMul", {operand(g, 0), operand(g, 1)});
    return {alpha == 1 ? product : g.op("Mul", {product, g.real_like(alpha, product)})};
  }

  float alpha;
  bool transposes[2];
  bool has_batch_inside[2];
};

/// A standard operator with the same attributes, then an optional addend, then an activation.
struct Activated final : FunctionOp {
  Activated(NodeReader& node, bool is_conv)
      : op_type(is_conv ? "Conv" : "Gemm"),
        activation(node.has("activation") ? node.text("activation") : ""),
        parameters(node.reals("activation_params")) {
    for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
      if (node.has(name)) parameters.push_back(node.real(name));
    }
    for (const char* name : {"dilations", "kernel_shape", "pads", "strides"}) {
      if (node.has(name)) settings.emplace(name, node.integers(name));
    }
    for (const char* name : {"group", "transA", "transB"}) {
      if (node.has(name)) settings.emplace(name, node.integer(name));
    }
    for (const char* name : {"alpha", "beta"}) {
      if (node.has(name)) settings.emplace(name, node.real(name));
    }
    if (node.has("auto_pad")) settings.emplace("auto_pad", node.text("auto_pad"));
    const bool needs_two = activation == "Clip" || activation == "ScaledTanh" || activation == "ParametricSoftplus";
    require(!needs_two || parameters.size() == 2, ErrorCode::InvalidGraph, "{} needs two activation_params",
            activation);
  }

  Edge* activate(GraphBuilder& g, Edge* y) const {
    if (activation.empty()) return y;
    if (activation == "Clip") return g.op("Clip", {y, g.real_like(parameters[0], y), g.real_like(parameters[1], y)});
    if (activation == "ScaledTanh" || activation == "ParametricSoftplus") {
      y = g.op(activation == "ScaledTanh" ? "Tanh" : "Softplus", {g.op("Mul", {y, g.real_like(parameters[1], y)})});
      return g.op("Mul", {y, g.real_like(parameters[0], y)});
    }
    constexpr std::string_view kKnown[] = {"Celu",      "HardSwish", "Elu",  "HardSigmoid",
                                           "LeakyRelu", "Relu",      "Selu", "Sigmoid",
                                           "Softplus",  "Softsign",  "Tanh", "ThresholdedRelu"};
    require(std::ranges::count(kKnown, activation) != 0, ErrorCode::NotImplemented,
            "the activation '{}' is not supported", activation);
    PlainAttributes named;
    if (!parameters.empty()) named.emplace("alpha", parameters[0]);
    if (parameters.size() > 1) named.emplace(activation == "Selu" ? "gamma" : "beta", parameters[1]);
    return g.op(activation, {y}, named);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {activate(g, sum_of(g, g.op(op_type, {g.input(0), g.input(1), g.input(2)}, settings), g.input(3)))};
  }

  std::string op_type;
  std::string activation;
  std::vector<float> parameters;
  PlainAttributes settings;
};

constexpr OperatorRow kActivationOperators[] = {
    in_domain(kMicrosoftDomain, {"BiasGelu", 1, 2, 1, make<BiasedGelu, false>}),
    in_domain(kMicrosoftDomain, {"FastGelu", 1, {1, 2}, 1, make<BiasedGelu, true>}),
    in_domain(kMicrosoftDomain, {"FusedConv", 1, {2, 4}, 1, make<Activated, true>}),
    in_domain(kMicrosoftDomain, {"FusedGemm", 1, {2, 3}, 1, make<Activated, false>}),
    in_domain(kMicrosoftDomain, {"FusedMatMul", 1, 2, 1, make<FusedMatMul>}),
    in_domain(kMicrosoftDomain, {"Gelu", 1, 1, 1, make<BiasedGelu, false>}),
    in_domain(kMicrosoftDomain, {"QuickGelu", 1, 1, 1, make<QuickGelu>}),
    in_domain(kMicrosoftDomain, {"TransposeMatMul", 1, 2, 1, make<FusedMatMul>}),
};

}  // namespace

OperatorTable microsoft_activation_operators() { return kActivationOperators; }

}  // namespace turnout
