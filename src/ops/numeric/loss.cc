#include "ops/checks.h"
#include "ops/recipe.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes the log-softmax first and may give that too.
/// Inputs: scores [N, C, ...], classes [N, ...], an optional weight for each class.
struct ClassLoss final : Composite {
  enum class Total { Mean, Sum, None };

  ClassLoss(NodeReader& node, bool normalizes)
      : normalizes(normalizes), total(node.choice<Total>("reduction", {"mean", "sum", "none"})) {
    if (node.has("ignore_index")) ignored_class = node.integer("ignore_index");
  }

  static void check(const Recipe& r) {
    const Fact& scores = r.input(0)->fact;
    const Fact& classes = r.input(1)->fact;
    require(is_floating(scores.type) && is_integer(classes.type), ErrorCode::InvalidGraph,
            "it needs floating-point scores and integer classes");
    const Dims& shape = Recipe::shape_of(r.input(0));
    const Dims& positions = Recipe::shape_of(r.input(1));
    require_least_rank(shape, 2);
    require_equal(std::ssize(shape) - 1, std::ssize(positions),
                  "the ranks of the scores, less one, and of the classes");
    for (size_t axis = 0; axis < positions.size(); ++axis)
      require_equal(shape[axis + (axis > 0 ? 1 : 0)], positions[axis], "the sizes of scores and classes");
    if (r.input(2) == nullptr) return;
    require(Recipe::rank_of(r.input(2)) == 1, ErrorCode::InvalidArgument, "the weights must be a vector");
    require_equal(Recipe::shape_of(r.input(2))[0], shape[1], "the numbers of weights and of classes");
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    check(r);
    const DataType type = r.input(0)->fact.type;
    Edge* scores = r.widened(r.input(0));
    if (normalizes) scores = r.op("LogSoftmax", {scores}, {{"axis", 1}});
    Edge* classes = r.cast(r.input(1), DataType::Int64);
    Edge* ignored = ignored_class ? r.op("Equal", {classes, r.integer(*ignored_class)}) : nullptr;
    const auto unless_ignored = [&](Edge* x) {
      return ignored != nullptr ? r.op("Where", {ignored, r.real_like(0, x), x}) : x;
    };
    classes = unless_ignored(classes);
    Edge* picked = r.squeeze(r.op("GatherElements", {scores, r.unsqueeze(classes, {1})}, {{"axis", 1}}), {1});
    Edge* weights =
        unless_ignored(r.input(2) != nullptr ? r.op("Gather", {r.widened(r.input(2)), classes})
                                             : r.op("Expand", {r.real_like(1, scores), r.op("Shape", {classes})}));
    Edge* loss = r.op("Mul", {unless_ignored(r.op("Neg", {picked})), weights});
    if (total != Total::None) loss = r.op("ReduceSum", {loss}, {{"keepdims", 0}});
    if (total == Total::Mean) loss = r.op("Div", {loss, r.op("ReduceSum", {weights}, {{"keepdims", 0}})});
    return {r.cast(loss, type), r.cast(scores, type)};
  }

  bool normalizes;
  Total total;
  std::optional<int64_t> ignored_class;
};

constexpr OperatorRow kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, {2, 3}, 1, make<ClassLoss, false>},
    {"SoftmaxCrossEntropyLoss", 12, {2, 3}, {1, 2}, make<ClassLoss, true>},
};

}  // namespace

OperatorTable loss_operators() { return kLossOperators; }

}  // namespace turnout
