// The gates that onnxruntime fuses round a linear attention.
#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Inputs: x, the scale of one head, and the gate.
struct GatedRmsNorm final : Composite {
  explicit GatedRmsNorm(NodeReader& node)
      : epsilon(node.real("epsilon", 1e-5F)),
        is_sigmoid(node.choice<int>("activation", {"silu", "swish", "sigmoid"}) == 2) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    const int64_t depth = known_size(r.input(1), 0);
    const int64_t hidden = known_size(r.input(0), -1);
    require(depth > 0 && hidden % depth == 0, ErrorCode::InvalidArgument,
            "a hidden size of {} cannot be split into heads of {}", hidden, depth);
    Edge* heads = r.reshape(r.widened(r.input(0)), {-1, depth});
    Edge* normal = r.op("RMSNormalization", {heads, r.widened(r.input(1))}, {{"epsilon", epsilon}});
    Edge* gate = r.op(is_sigmoid ? "Sigmoid" : "Swish", {r.widened(r.input(2))});
    return {r.cast(r.op("Mul", {r.reshape_to(normal, {r.op("Shape", {r.input(0)})}), gate}), r.input(0)->fact.type)};
  }

  float epsilon;
  bool is_sigmoid;
};

struct GatedAdd final : Composite {
  explicit GatedAdd(NodeReader& node) {
    require(!node.has_input(3), ErrorCode::NotImplemented, "gate_weight is not supported");
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    return {r.op("Add", {r.input(0), r.op("Mul", {r.input(1), r.input(2)})})};
  }
};

/// An input, if there is one, takes the place of alpha.
struct ScaledSilu final : Composite {
  explicit ScaledSilu(NodeReader& node) : alpha(node.real("alpha", 1)) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.widened(r.input(0));
    Edge* scale = r.cast(r.input(1) != nullptr ? r.reshape(r.input(1), {}) : r.real(alpha), x->fact.type);
    return {r.op("Swish", {r.cast(r.op("Mul", {x, scale}), r.input(0)->fact.type)})};
  }

  float alpha;
};

/// Inputs: the decay's projection, its bias and its scale, and optionally the projection of the update's rate.
struct LinearAttentionGate final : Composite {
  explicit LinearAttentionGate(NodeReader& node) {
    require(node.has_input(3) || !node.has_output(1), ErrorCode::InvalidGraph, "the output beta needs the input b");
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* decay = r.op("Mul", {r.op("Softplus", {r.op("Add", {r.widened(r.input(0)), r.input(1)})}), r.input(2)});
    return {r.cast(decay, r.input(0)->fact.type), r.wants_output(1) ? r.op("Sigmoid", {r.input(3)}) : nullptr};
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
