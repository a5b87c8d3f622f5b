#include "passes/clean_up.h"

#include <algorithm>
#include <numeric>

#include "ops/math/cast.h"
#include "ops/spelling.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/reshape.h"
#include "passes/match.h"
#include "tensor/strides.h"

namespace turnout {
namespace {

bool changes_nothing(const Node& node) {
  if (node.as<Identity>() != nullptr) return true;
  if (node.outputs().size() != 1 || node.input(0) == nullptr) return false;
  const Fact& input = node.input(0)->fact;
  const Fact& output = node.output()->fact;
  if (node.as<Cast>() != nullptr) return input.type == output.type;
  if (!input.shape || input.shape != output.shape) return false;
  if (const auto* transpose = node.as<Transpose>())
    return std::ranges::is_sorted(transpose->order(input.shape->size()));
  return node.op->traits().is_view || node.as<Expand>() != nullptr ||
         (node.as<Concat>() != nullptr && node.inputs().size() == 1);
}

/// Puts a standard node, written at the same opset, in the old one's place.
Node* replace_by_standard(Graph& graph, Node& old_node, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs,
                          PlainAttributes attributes = {}) {
  // A provider's own nodes have no spelling, and need none.
  if (old_node.spelling == nullptr)
    return replace_node(graph, old_node, std::move(op_type), std::move(op), std::move(inputs));
  Spelling spelling = {"", old_node.spelling->opset, std::move(attributes), std::vector<size_t>(inputs.size())};
  std::iota(spelling.input_places.begin(), spelling.input_places.end(), 0);
  Node* node = replace_node(graph, old_node, std::move(op_type), std::move(op), std::move(inputs));
  node->spelling = std::make_shared<const Spelling>(std::move(spelling));
  return node;
}

Node* replace_by_transpose(Graph& graph, Node& node, Edge* input, const std::vector<int64_t>& order) {
  return replace_by_standard(graph, node, "Transpose", std::make_shared<Transpose>(order), {input}, {{"perm", order}});
}

Node* merge_transposes(Graph& graph, Node& second) {
  const Node* first = produced_by<Transpose>(second.input(0));
  const std::optional<Dims>& shape = second.output()->fact.shape;
  if (first == nullptr || !shape || !first->output()->fact.has_rank(shape->size())) return nullptr;
  return replace_by_transpose(
      graph, second, first->input(0),
      permuted(first->as<Transpose>()->order(shape->size()), second.as<Transpose>()->order(shape->size())));
}

/// PyTorch swaps the last two axes by flattening the others, transposing, and restoring them.
Node* merge_flattened_transpose(Graph& graph, Node& restore) {
  const Node* transpose = produced_by<Transpose>(restore.input(0));
  const Node* flatten = transpose != nullptr ? produced_by<Reshape>(transpose->input(0)) : nullptr;
  if (flatten == nullptr || !flatten->output()->fact.has_rank(3) || !transpose->output()->fact.has_rank(3))
    return nullptr;
  const std::optional<Dims>& shape = flatten->input(0)->fact.shape;
  if (!shape || shape->size() < 2 || transpose->as<Transpose>()->order(3) != std::vector<int64_t>{0, 2, 1})
    return nullptr;
  const size_t rank = shape->size();
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  const Dims& flat = flatten->output()->fact.shape.value();
  const bool keeps_matrices = flat[1] == (*shape)[rank - 2] && flat[2] == (*shape)[rank - 1];
  if (!keeps_matrices || restore.output()->fact.shape != permuted(*shape, order)) return nullptr;
  return replace_by_transpose(graph, restore, flatten->input(0), order);
}

/// Writes a computed shape as a constant, with 0 for each size that the input has on the same axis. The chain of
/// Shape, Gather and Concat behind it is then dead.
Node* make_shape_constant(Graph& graph, Node& reshape) {
  const std::optional<Dims>& input = reshape.input(0)->fact.shape;
  const std::optional<Dims>& target = reshape.input(1)->fact.elements;
  if (reshape.input(1)->is_constant() || !input || !target) return nullptr;
  // With allowzero, a 0 beside a -1 is an error, and that is all that differs.
  std::vector<int64_t> sizes;
  for (const Dim& size : *target) {
    const bool is_copy = sizes.size() < input->size() && size == (*input)[sizes.size()];
    if (size.is_constant() ? size == 0 : !is_copy) return nullptr;
    sizes.push_back(size.is_constant() ? size.value() : 0);
  }
  return replace_by_standard(graph, reshape, "Reshape", std::make_shared<Reshape>(false),
                             {reshape.input(0), graph.add_constant(make_vector(sizes))});
}

Node* simpler_node(Graph& graph, Node& node) {
  if (const auto* cast = node.as<CastLike>()) {
    const DataType to = node.output()->fact.type;
    PlainAttributes attributes = node.spelling->attributes;
    attributes["to"] = static_cast<int64_t>(to);
    return replace_by_standard(graph, node, "Cast", std::make_shared<Cast>(to, cast->rounding), {node.input(0)},
                               std::move(attributes));
  }
  if (node.as<Transpose>() != nullptr) return merge_transposes(graph, node);
  if (node.as<Reshape>() == nullptr) return nullptr;
  Node* transpose = merge_flattened_transpose(graph, node);
  return transpose != nullptr ? transpose : make_shape_constant(graph, node);
}

}  // namespace

Node* clean_up(Graph& graph, Node& node) {
  if (node.output() == nullptr || node.output()->fact.type == DataType::Undefined) return &node;
  if (changes_nothing(node)) {
    graph.replace_uses(node.output(), node.input(0));
    graph.remove_node(node);
    return nullptr;
  }
  Node* simpler = simpler_node(graph, node);
  return simpler != nullptr ? clean_up(graph, *simpler) : &node;
}

}  // namespace turnout
