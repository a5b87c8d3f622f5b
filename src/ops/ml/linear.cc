#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

struct Linear : FunctionOp {
  explicit Linear(NodeReader& node)
      : coefficients(make_vector(node.reals("coefficients"))),
        intercepts(make_vector(node.reals("intercepts"))),
        transform(read_post_transform(node)) {}

  Edge* score(GraphBuilder& g, int64_t targets) const {
    require(targets > 0 && coefficients.size() % targets == 0, ErrorCode::InvalidGraph,
            "{} coefficients cannot be those of {} targets", coefficients.size(), targets);
    Edge* x = g.op("Flatten", {g.cast(g.input(0), DataType::Float32)}, {{"axis", -1}});
    Edge* weights = g.constant(reshaped(coefficients, {targets, coefficients.size() / targets}));
    return g.op("Gemm", {x, weights, intercepts.size() != 0 ? g.constant(intercepts) : nullptr}, {{"transB", 1}});
  }

  Tensor coefficients;
  Tensor intercepts;
  PostTransform transform;
};

struct LinearRegressor final : Linear {
  explicit LinearRegressor(NodeReader& node) : Linear(node), targets(node.integer("targets", 1)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {post_transform(transform, g, score(g, targets))};
  }

  int64_t targets;
};

struct LinearClassifier final : Linear {
  explicit LinearClassifier(NodeReader& node) : Linear(node), labels(read_labels(node, "classlabels_ints")) {}

  void declare_types(Inference& node) const override {
    node.set_type(0, labels.type());
    node.set_type(1, DataType::Float32);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const int64_t targets = intercepts.size() != 0
                                ? intercepts.size()
                                : coefficients.size() / std::max<int64_t>(1, known_size(g.input(0), -1));
    Edge* scores = score(g, targets);
    if (targets == 1 && labels.size() == 2) scores = g.concat({g.op("Neg", {scores}), scores}, 1);
    Edge* best = g.op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}});
    return {g.op("Gather", {g.constant(labels), best}), post_transform(transform, g, scores)};
  }

  Tensor labels;
};

constexpr OperatorRow kLinearOperators[] = {
    in_domain(kMlDomain, {"LinearClassifier", 1, 1, 2, make<LinearClassifier>}),
    in_domain(kMlDomain, {"LinearRegressor", 1, 1, 1, make<LinearRegressor>}),
};

}  // namespace
}  // namespace ml

OperatorTable ml_linear_operators() { return ml::kLinearOperators; }

}  // namespace turnout
