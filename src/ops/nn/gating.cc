#include "ops/common/checks.h"
#include "ops/graph_builder.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// activation(gate) * value
struct GatedUnit final : FunctionOp {
  GatedUnit(NodeReader& node, bool is_gelu) : activation(is_gelu ? "Gelu" : "Swish") {
    if (node.has("approximate")) settings.emplace("approximate", node.text("approximate"));
    if (node.has("alpha")) settings.emplace("alpha", node.real("alpha"));
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const Fact& gate = g.input(0)->fact;
    const Fact& value = g.input(1)->fact;
    require(gate.type == value.type, ErrorCode::InvalidGraph, "the gate and the value must have one type");
    if (gate.shape && value.shape) {
      require_equal(std::ssize(*gate.shape), std::ssize(*value.shape), "the ranks of gate and value");
      for (size_t axis = 0; axis < gate.shape->size(); ++axis)
        require_equal((*gate.shape)[axis], (*value.shape)[axis], "the sizes of gate and value");
    }
    return {g.op("Mul", {g.op(activation, {g.input(0)}, settings), g.input(1)})};
  }

  std::string activation;
  PlainAttributes settings;
};

constexpr OperatorRow kGatingOperators[] = {
    {"GeGLU", 29, 2, 1, make<GatedUnit, true>},
    {"SwiGLU", 28, 2, 1, make<GatedUnit, false>},
};

}  // namespace

OperatorTable gating_operators() { return kGatingOperators; }

}  // namespace turnout
