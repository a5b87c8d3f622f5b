#include "passes/decompose.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/elementwise.h"
#include "ops/inference.h"
#include "ops/normalization.h"
#include "ops/recipe.h"
#include "ops/reduction.h"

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
Edge* along_channels(Recipe& r, Edge* vector, int64_t rank) {
  return rank > 2 ? r.unsqueeze(vector, count_from(1, rank - 1)) : vector;
}

Edge* variadic(Recipe& r) {
  const BinaryKind kind = r.node().as<Binary>()->kind;
  const size_t count = r.node().inputs().size();
  const char* pairwise = kind == BinaryKind::Min ? "Min" : kind == BinaryKind::Max ? "Max" : "Add";
  Edge* result = count == 1 ? r.op("Identity", {r.input(0)}) : r.input(0);
  for (size_t i = 1; i < count; ++i) result = r.op(pairwise, {result, r.input(i)});
  return kind == BinaryKind::Mean ? r.op("Div", {result, r.real_like(static_cast<float>(count), result)}) : result;
}

Edge* batch_normalization(Recipe& r) {
  const BatchNormalization& op = *r.node().as<BatchNormalization>();
  Edge* x = r.widened(r.input(0));
  const auto parameter = [&](size_t index) {
    return along_channels(r, r.cast(r.input(index), x->fact.type), rank_of_data(r.node()));
  };
  Edge* factor = r.op("Div", {parameter(1), r.op("Sqrt", {r.op("Add", {parameter(4), r.real_like(op.epsilon, x)})})});
  return r.op("Add", {r.op("Mul", {r.op("Sub", {x, parameter(3)}), factor}), parameter(2)});
}

Edge* group_normalization(Recipe& r) {
  const GroupNormalization& op = *r.node().as<GroupNormalization>();
  Edge* x = r.widened(r.input(0));
  const auto standardize = [&](Edge* rows) {
    return r.op("LayerNormalization", {rows, r.real_like(1, x)}, {{"axis", 2}, {"epsilon", op.epsilon}});
  };
  const auto scale_and_shift = [&](Edge* y, int64_t rank) {
    const auto parameter = [&](size_t index) { return along_channels(r, r.cast(r.input(index), x->fact.type), rank); };
    return r.op("Add", {r.op("Mul", {y, parameter(1)}), parameter(2)});
  };
  if (!op.groups) return scale_and_shift(standardize(x), rank_of_data(r.node()));

  const Dim channels = (*r.input(0)->fact.shape)[1];
  // With an axis for the groups, a 0 keeps each of the other sizes, whatever they will be.
  const auto regroup = [&](Edge* y, int64_t groups) {
    Integers shape(rank_of_data(r.node()) + 1, 0);
    shape[1] = groups;
    shape[2] = channels.value() / groups;
    return r.op("Reshape", {y, r.integers(shape)});
  };
  Edge* y = standardize(regroup(r.op("Unsqueeze", {x, r.integers({1})}), *op.groups));
  if (op.scales_groups) y = scale_and_shift(y, rank_of_data(r.node()) + 1);
  y = r.op("Squeeze", {regroup(y, 1), r.integers({1})});
  return op.scales_groups ? y : scale_and_shift(y, rank_of_data(r.node()));
}

Edge* rms_normalization(Recipe& r) {
  const RmsNormalization& op = *r.node().as<RmsNormalization>();
  const int64_t first = op.axis < 0 ? op.axis : op.axis - rank_of_data(r.node());
  Edge* x = r.widened(r.input(0));
  Edge* mean = r.op("ReduceMean", {r.op("Mul", {x, x}), r.integers(count_from(first, 0))});
  Edge* root = r.op("Sqrt", {r.op("Add", {mean, r.real_like(op.epsilon, x)})});
  return r.op("Mul", {r.op("Div", {x, root}), r.cast(r.input(1), x->fact.type)});
}

Edge* log_of_sum(Recipe& r) {
  const Reduce& op = *r.node().as<Reduce>();
  Edge* sum = r.op("ReduceSum", {r.widened(r.input(0)), r.input(1)},
                   {{"keepdims", int64_t{op.keep_dims}}, {"noop_with_empty_axes", int64_t{op.noop_with_empty_axes}}});
  return r.op("Log", {sum});
}

using Writer = Edge* (*)(Recipe& recipe);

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
  Recipe recipe(node);
  Edge* result = writer_for(node)(recipe);
  result = recipe.cast(result, node.output()->fact.type);
  return std::move(recipe).finish({result});
}

void decompose(Graph& graph, Node& node) {
  graph.replace_uses(node.output(), graph.inline_graph(decomposition_of(node), node.inputs(), &node).front());
  graph.remove_node(node);
}

}  // namespace turnout
