// onnxruntime's MoEGroupRouter, which picks experts only from the best few groups, as DeepSeek-V3 does.
#include <limits>

#include "ops/attention/attention_steps.h"
#include "ops/common/checks.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct GroupRouter final : FunctionOp {
  enum Input : size_t { Logits, ExpertBias, Projection };
  enum Output : size_t { Routed, SelectionScores, RouterWeights };

  explicit GroupRouter(NodeReader& node)
      : top_k(node.integer("top_k")),
        groups(node.integer("n_group", 1)),
        top_groups(node.integer("topk_group", 1)),
        top_in_group(node.integer("group_topk", 2)),
        sentinel(node.real("router_sentinel", -10000)),
        selects(node.has_output(Routed)) {
    require(top_k > 0 && groups > 0 && top_groups > 0 && top_in_group > 0, ErrorCode::InvalidGraph,
            "top_k, n_group, topk_group and group_topk must be positive");
    require(node.has_output(SelectionScores) != selects && node.has_output(RouterWeights) != selects,
            ErrorCode::InvalidGraph, "it must give either router_probs, or selection_scores and router_weights");
    require(selects || (groups == 1 && top_groups == 1), ErrorCode::InvalidGraph,
            "selection_scores needs an n_group and a topk_group of 1");
  }

  void declare_types(Inference& node) const override {
    for (const Input index : {Logits, ExpertBias, Projection}) require_type(node, index, Types::Floating);
    for (const Output index : {SelectionScores, RouterWeights}) node.set_type(index, DataType::Float32);
  }

  /// The `count` largest along the last axis, and their places.
  static std::vector<Edge*> largest(GraphBuilder& g, Edge* x, int64_t count) {
    return g.ops(2, "TopK", {x, g.integers({count})});
  }

  /// `x` at those places along axis 1, and `filler` elsewhere.
  static Edge* only_at(GraphBuilder& g, Edge* x, Edge* places, float filler) {
    Edge* kept = g.op("GatherElements", {x, places}, {{"axis", 1}});
    return g.op("ScatterElements", {g.op("Expand", {g.real(filler), g.op("Shape", {x})}), places, kept}, {{"axis", 1}});
  }

  Edge* within_best_groups(GraphBuilder& g, Edge* scores, int64_t group_size) const {
    Edge* grouped = g.reshape(scores, {0, groups, group_size});
    Edge* merits = g.op("ReduceSum", {largest(g, grouped, std::min(top_in_group, group_size))[0], g.integers({2})},
                        {{"keepdims", 0}});
    Edge* best = g.op("Expand", {g.unsqueeze(largest(g, merits, top_groups)[1], {2}), g.integers({group_size})});
    return g.reshape(only_at(g, grouped, best, -std::numeric_limits<float>::infinity()), {0, groups * group_size});
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* logits = g.cast(g.input(Logits), DataType::Float32);
    if (Edge* weights = g.input(Projection))
      logits = g.op("MatMul", {logits, g.transpose(g.cast(weights, DataType::Float32), {1, 0})});
    const int64_t experts = known_size(logits, -1);
    require(experts > 0 && experts % groups == 0, ErrorCode::InvalidArgument, "{} experts do not make {} groups",
            experts, groups);
    require(GraphBuilder::rank_of(g.input(ExpertBias)) == 1 && known_size(g.input(ExpertBias), 0) == experts,
            ErrorCode::InvalidArgument, "expert_bias must have an entry for each of the {} experts", experts);
    Edge* weights = g.op("Sigmoid", {g.reshape(logits, {-1, experts})});
    Edge* scores = g.op("Add", {weights, g.cast(g.input(ExpertBias), DataType::Float32)});
    if (!selects) return {nullptr, scores, weights};

    const int64_t group_size = experts / groups;
    if (top_groups < groups) scores = within_best_groups(g, scores, group_size);
    Edge* chosen = largest(g, scores, std::min(top_k, std::min(top_groups, groups) * group_size))[1];
    Edge* logarithms = g.op("Log", {g.op("Max", {weights, g.real(1e-20F)})});
    return {g.cast(only_at(g, logarithms, chosen, sentinel), g.input(Logits)->fact.type)};
  }

  int64_t top_k;
  int64_t groups;
  int64_t top_groups;
  int64_t top_in_group;
  float sentinel;
  bool selects;
};

constexpr OperatorRow kGroupRouterOperators[] = {
    in_domain(kMicrosoftDomain, {"MoEGroupRouter", 1, {2, 3}, {0, 3}, make<GroupRouter>}),
};

}  // namespace

OperatorTable group_router_operators() { return kGroupRouterOperators; }

}  // namespace turnout
