#include "ops/common/checks.h"
#include "ops/graph_builder.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes the log-softmax first and may give that too.
/// Inputs: scores [N, C, ...], classes [N, ...], an optional weight for each class.
struct ClassLoss final : FunctionOp {
  enum class Total { Mean, Sum, None };

  ClassLoss(NodeReader& node, bool normalizes)
      : normalizes(normalizes), total(node.choice<Total>("reduction", {"mean", "sum", "none"})) {
    if (node.has("ignore_index")) ignored_class = node.integer("ignore_index");
  }

  static void check(const GraphBuilder& g) {
    const Fact& scores = g.input(0)->fact;
    const Fact& classes = g.input(1)->fact;
    require(is_floating(scores.type) && is_integer(classes.type), ErrorCode::InvalidGraph,
            "it needs floating-point scores and integer classes");
    const Dims& shape = GraphBuilder::shape_of(g.input(0));
    const Dims& positions = GraphBuilder::shape_of(g.input(1));
    require_least_rank(shape, 2);
    require_equal(std::ssize(shape) - 1, std::ssize(positions),
                  "the ranks of the scores, less one, and of the classes");
    for (size_t axis = 0; axis < positions.size(); ++axis)
      require_equal(shape[axis + (axis > 0 ? 1 : 0)], positions[axis], "the sizes of scores and classes");
    if (g.input(2) == nullptr) return;
    require(GraphBuilder::rank_of(g.input(2)) == 1, ErrorCode::InvalidArgument, "the weights must be a vector");
    require_equal(GraphBuilder::shape_of(g.input(2))[0], shape[1], "the numbers of weights and of classes");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    check(g);
    const DataType type = g.input(0)->fact.type;
    Edge* scores = g.widened(g.input(0));
    if (normalizes) scores = g.op("LogSoftmax", {scores}, {{"axis", 1}});
    Edge* classes = g.cast(g.input(1), DataType::Int64);
    Edge* ignored = ignored_class ? g.op("Equal", {classes, g.integer(*ignored_class)}) : nullptr;
    const auto unless_ignored = [&](Edge* x) {
      return ignored != nullptr ? g.op("Where", {ignored, g.real_like(0, x), x}) : x;
    };
    classes = unless_ignored(classes);
    Edge* picked = g.squeeze(g.op("GatherElements", {scores, g.unsqueeze(classes, {1})}, {{"axis", 1}}), {1});
    Edge* weights =
        unless_ignored(g.input(2) != nullptr ? g.op("Gather", {g.widened(g.input(2)), classes})
                                             : g.op("Expand", {g.real_like(1, scores), g.op("Shape", {classes})}));
    Edge* loss = g.op("Mul", {unless_ignored(g.op("Neg", {picked})), weights});
    if (total != Total::None) loss = g.op("ReduceSum", {loss}, {{"keepdims", 0}});
    if (total == Total::Mean) loss = g.op("Div", {loss, g.op("ReduceSum", {weights}, {{"keepdims", 0}})});
    return {g.cast(loss, type), g.cast(scores, type)};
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
