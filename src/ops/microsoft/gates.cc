// The gates that onnxruntime fuses round a linear attention.
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Inputs: x, the scale of one head, and the gate.
struct GatedRmsNorm final : FunctionOp {
  explicit GatedRmsNorm(NodeReader& node)
      : epsilon(node.real("epsilon", 1e-5F)),
        is_sigmoid(node.choice<int>("activation", {"silu", "swish", "sigmoid"}) == 2) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const int64_t depth = known_size(g.input(1), 0);
    const int64_t hidden = known_size(g.input(0), -1);
    require(depth > 0 && hidden % depth == 0, ErrorCode::InvalidArgument,
            "a hidden size of {} cannot be split into heads of {}", hidden, depth);
    Edge* heads = g.reshape(g.widened(g.input(0)), {-1, depth});
    Edge* normal = g.op("RMSNormalization", {heads, g.widened(g.input(1))}, {{"epsilon", epsilon}});
    Edge* gate = g.op(is_sigmoid ? "Sigmoid" : "Swish", {g.widened(g.input(2))});
    return {g.cast(g.op("Mul", {g.reshape_to(normal, {g.op("Shape", {g.input(0)})}), gate}), g.input(0)->fact.type)};
  }

  float epsilon;
  bool is_sigmoid;
};

struct GatedAdd final : FunctionOp {
  explicit GatedAdd(NodeReader& node) {
    require(!node.has_input(3), ErrorCode::NotImplemented, "gate_weight is not supported");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Add", {g.input(0), g.op("Mul", {g.input(1), g.input(2)})})};
  }
};

/// An input, if there is one, takes the place of alpha.
struct ScaledSilu final : FunctionOp {
  explicit ScaledSilu(NodeReader& node) : alpha(node.real("alpha", 1)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.widened(g.input(0));
    Edge* scale = g.cast(g.input(1) != nullptr ? g.reshape(g.input(1), {}) : g.real(alpha), x->fact.type);
    return {g.op("Swish", {g.cast(g.op("Mul", {x, scale}), g.input(0)->fact.type)})};
  }

  float alpha;
};

/// Inputs: the decay's projection, its bias and its scale, and optionally the projection of the update's rate.
struct LinearAttentionGate final : FunctionOp {
  explicit LinearAttentionGate(NodeReader& node) {
    require(node.has_input(3) || !node.has_output(1), ErrorCode::InvalidGraph, "the output beta needs the input b");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* decay = g.op("Mul", {g.op("Softplus", {g.op("Add", {g.widened(g.input(0)), g.input(1)})}), g.input(2)});
    return {g.cast(decay, g.input(0)->fact.type), g.wants_output(1) ? g.op("Sigmoid", {g.input(3)}) : nullptr};
  }
};

constexpr OperatorRow kGateOperators[] = {
    in_domain(kMicrosoftDomain, {"GatedAdd", 1, {3, 4}, 1, make<GatedAdd>}),
    in_domain(kMicrosoftDomain, {"GatedRMSNorm", 1, 3, 1, make<GatedRmsNorm>}),
    in_domain(kMicrosoftDomain, {"LinearAttentionGate", 1, {3, 4}, {1, 2}, make<LinearAttentionGate>}),
    in_domain(kMicrosoftDomain, {"ScaledSiLU", 1, {1, 2}, 1, make<ScaledSilu>}),
};

}  // namespace

OperatorTable microsoft_gate_operators() { return kGateOperators; }

}  // namespace turnout
