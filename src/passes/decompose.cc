#include "passes/decompose.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/graph_builder.h"
#include "ops/inference.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduction.h"
#include "ops/nn/normalization.h"

namespace turnout {
namespace {

using Integers = std::vector<int64_t>;

Integers count_from(int64_t first, int64_t last) {
  Integers numbers(last - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// 0 if it is unknown.
int64_t rank_of_data(const Node& node) {
  const std::optional<Dims>& shape = node.input(0)->fact.shape;
  return shape ? std::ssize(*shape) : 0;
}

/// A vector, so that it broadcasts along axis 1 of a tensor of this rank.
Edge* along_channels(GraphBuilder& g, Edge* vector, int64_t rank) {
  return rank > 2 ? g.unsqueeze(vector, count_from(1, rank - 1)) : vector;
}

Edge* variadic(GraphBuilder& g) {
  const BinaryKind kind = g.node().as<Binary>()->kind;
  const size_t count = g.node().inputs().size();
  const char* pairwise = kind == BinaryKind::Min ? "Min" : kind == BinaryKind::Max ? "Max" : "Add";
  Edge* result = count == 1 ? g.op("Identity", {g.input(0)}) : g.input(0);
  for (size_t i = 1; i < count; ++i) result = g.op(pairwise, {result, g.input(i)});
  return kind == BinaryKind::Mean ? g.op("Div", {result, g.real_like(static_cast<float>(count), result)}) : result;
}

Edge* batch_normalization(GraphBuilder& g) {
  const BatchNormalization& op = *g.node().as<BatchNormalization>();
  Edge* x = g.widened(g.input(0));
  const auto parameter = [&](size_t index) {
    return along_channels(g, g.cast(g.input(index), x->fact.type), rank_of_data(g.node()));
  };
  Edge* factor = g.op("Div", {parameter(1), g.op("Sqrt", {g.op("Add", {parameter(4), g.real_like(op.epsilon, x)})})});
  return g.op("Add", {g.op("Mul", {g.op("Sub", {x, parameter(3)}), factor}), parameter(2)});
}

Edge* group_normalization(GraphBuilder& g) {
  const GroupNormalization& op = *g.node().as<GroupNormalization>();
  Edge* x = g.widened(g.input(0));
  const auto standardize = [&](Edge* rows) {
    return g.op("LayerNormalization", {rows, g.real_like(1, x)}, {{"axis", 2}, {"epsilon", op.epsilon}});
  };
  const auto scale_and_shift = [&](Edge* y, int64_t rank) {
    const auto parameter = [&](size_t index) { return along_channels(g, g.cast(g.input(index), x->fact.type), rank); };
    return g.op("Add", {g.op("Mul", {y, parameter(1)}), parameter(2)});
  };
  if (!op.groups) return scale_and_shift(standardize(x), rank_of_data(g.node()));

  const Dim channels = (*g.input(0)->fact.shape)[1];
  // With an axis for the groups, a 0 keeps each of the other sizes, whatever they will be.
  const auto regroup = [&](Edge* y, int64_t groups) {
    Integers shape(rank_of_data(g.node()) + 1, 0);
    shape[1] = groups;
    shape[2] = channels.value() / groups;
    return g.op("Reshape", {y, g.integers(shape)});
  };
  Edge* y = standardize(regroup(g.op("Unsqueeze", {x, g.integers({1})}), *op.groups));
  if (op.scales_groups) y = scale_and_shift(y, rank_of_data(g.node()) + 1);
  y = g.op("Squeeze", {regroup(y, 1), g.integers({1})});
  return op.scales_groups ? y : scale_and_shift(y, rank_of_data(g.node()));
}

Edge* rms_normalization(GraphBuilder& g) {
  const RmsNormalization& op = *g.node().as<RmsNormalization>();
  const int64_t first = op.axis < 0 ? op.axis : op.axis - rank_of_data(g.node());
  Edge* x = g.widened(g.input(0));
  Edge* mean = g.op("ReduceMean", {g.op("Mul", {x, x}), g.integers(count_from(first, 0))});
  Edge* root = g.op("Sqrt", {g.op("Add", {mean, g.real_like(op.epsilon, x)})});
  return g.op("Mul", {g.op("Div", {x, root}), g.cast(g.input(1), x->fact.type)});
}

Edge* log_of_sum(GraphBuilder& g) {
  const Reduce& op = *g.node().as<Reduce>();
  Edge* sum = g.op("ReduceSum", {g.widened(g.input(0)), g.input(1)},
                   {{"keepdims", int64_t{op.keep_dims}}, {"noop_with_empty_axes", int64_t{op.noop_with_empty_axes}}});
  return g.op("Log", {sum});
}

using Writer = Edge* (*)(GraphBuilder& builder);

Writer writer_for(const Node& node) {
  const auto has_no_type = [](const Edge* edge) { return edge != nullptr && edge->fact.type == DataType::Undefined; };
  if (node.input(0) == nullptr || node.output() == nullptr || has_no_type(node.output()) ||
      std::ranges::any_of(node.inputs(), has_no_type)) {
    return nullptr;
  }
  const int64_t rank = rank_of_data(node);
  if (const auto* op = node.as<Binary>())
    return node.inputs().size() != 2 || op->kind == BinaryKind::Mean ? variadic : nullptr;
  if (const auto* op = node.as<BatchNormalization>())
    return !op->training_mode && rank >= 2 ? batch_normalization : nullptr;
  if (const auto* op = node.as<GroupNormalization>(); op != nullptr && rank >= 3) {
    const Dim& channels = (*node.input(0)->fact.shape)[1];
    return !op->groups || (channels.is_constant() && channels != 0) ? group_normalization : nullptr;
  }
  if (const auto* op = node.as<RmsNormalization>())
    return op->axis == -1 || (op->axis >= -rank && op->axis < rank) ? rms_normalization : nullptr;
  const auto* op = node.as<Reduce>();
  return op != nullptr && op->kind == ReduceKind::LogSum && is_floating(node.input(0)->fact.type) ? log_of_sum
                                                                                                  : nullptr;
}

}  // namespace

bool has_decomposition(const Node& node) { return writer_for(node) != nullptr; }

Graph decomposition_of(const Node& node) {
  GraphBuilder builder(node);
  Edge* result = writer_for(node)(builder);
  result = builder.cast(result, node.output()->fact.type);
  return std::move(builder).finish({result});
}

void decompose(Graph& graph, Node& node) {
  graph.replace_uses(node.output(), graph.inline_graph(decomposition_of(node), node.inputs(), &node).front());
  graph.remove_node(node);
}

}  // namespace turnout
