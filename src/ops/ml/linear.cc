#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

struct Linear : Composite {
  explicit Linear(NodeReader& node)
      : coefficients(make_vector(node.reals("coefficients"))),
        intercepts(make_vector(node.reals("intercepts"))),
        transform(read_post_transform(node)) {}

  Edge* score(Recipe& r, int64_t targets) const {
    require(targets > 0 && coefficients.size() % targets == 0, ErrorCode::InvalidGraph,
            "{} coefficients cannot be those of {} targets", coefficients.size(), targets);
    Edge* x = r.op("Flatten", {r.cast(r.input(0), DataType::Float32)}, {{"axis", -1}});
    Edge* weights = r.constant(reshaped(coefficients, {targets, coefficients.size() / targets}));
    return r.op("Gemm", {x, weights, intercepts.size() != 0 ? r.constant(intercepts) : nullptr}, {{"transB", 1}});
  }

  Tensor coefficients;
  Tensor intercepts;
  PostTransform transform;
};

struct LinearRegressor final : Linear {
  explicit LinearRegressor(NodeReader& node) : Linear(node), targets(node.integer("targets", 1)) {}

  std::vector<Edge*> expand(Recipe& r) const override { return {post_transform(transform, r, score(r, targets))}; }

  int64_t targets;
};

struct LinearClassifier final : Linear {
  explicit LinearClassifier(NodeReader& node) : Linear(node), labels(read_labels(node, "classlabels_ints")) {}

  void declare_types(Inference& node) const override {
    node.set_type(0, labels.type());
    node.set_type(1, DataType::Float32);
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    const int64_t targets = intercepts.size() != 0
                                ? intercepts.size()
                                : coefficients.size() / std::max<int64_t>(1, known_size(r.input(0), -1));
    Edge* scores = score(r, targets);
    if (targets == 1 && labels.size() == 2) scores = r.concat({r.op("Neg", {scores}), scores}, 1);
    Edge* best = r.op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}});
    return {r.op("Gather", {r.constant(labels), best}), post_transform(transform, r, scores)};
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
