#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "ops/inference.h"
#include "ops/math/cast.h"
#include "ops/math/reduction.h"
#include "ops/nn/resize.h"
#include "ops/quantized/integer_products.h"
#include "ops/quantized/linear.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "passes/clean_up.h"
#include "passes/folding.h"
#include "passes/match.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/lowering.h"
#include "providers/cpu/quantized/lowering.h"

namespace turnout::cpu {
namespace {

std::vector<int64_t> axis_range(size_t begin, size_t end) {
  std::vector<int64_t> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

/// Where an axis of [N, C, ...] is in [N, ..., C].
int64_t moved_axis(int64_t axis, size_t rank) { return to_channels_first(rank)[normalize_axis(axis, rank)]; }

/// Each node that moves is followed by a Transpose back to its old output. Its users look through that, so only the
/// transposes at the borders of a channels-last region survive.
class LayoutPass {
 public:
  explicit LayoutPass(Graph& graph) : graph_(graph) {}

  void visit(Node& node) {
    const Fact& result = node.output()->fact;
    const bool is_quantized = is_byte_integer(result.type) || result.type == DataType::Int32;
    if ((!result.is_float_tensor() && !is_quantized) || !result.shape || node.input(0) == nullptr) return;
    const size_t rank = result.shape->size();
    if (node.as<ConvInteger>() != nullptr) return move_integer_convolution(node, rank);
    if (const auto* conv = node.as<Conv>()) return move_convolution(node, std::make_shared<ChannelsLastConv>(*conv));
    if (const auto* conv = node.as<ConvTranspose>()) {
      return move_convolution(node, std::make_shared<ChannelsLastConvTranspose>(*conv));
    }
    if (const auto* pool = node.as<Pool>()) return move_pool(node, *pool);
    if (node.as<Binary>() != nullptr || node.as<Concat>() != nullptr) return move_combination(node, rank);
    if (!moved_.contains(node.input(0))) return;
    if (node.as<Unary>() != nullptr || node.as<Clip>() != nullptr) return move_with_first_input(node, node.op);
    if (byte_scale_of(&node) || (node.as<Cast>() != nullptr && node.input(0)->fact.type == DataType::Int32))
      return move_with_first_input(node, node.op);
    if (node.as<DynamicQuantizeLinear>() != nullptr) return move_dynamic_quantization(node);
    if (const auto* pool = node.as<GlobalPool>()) return move_global_pool(node, *pool, rank);
    if (const auto* reduce = node.as<Reduce>()) return move_reduction(node, *reduce);
    if (const auto* resize = node.as<Resize>()) return move_resize(node, *resize, rank);
    if (const auto* split = node.as<Split>()) return move_split(node, *split, rank);
    if (node.as<Pad>() != nullptr || node.as<Slice>() != nullptr) return move_by_axes_input(node, rank);
  }

 private:
  Edge* transposed(Node& before, Edge* edge, std::vector<int64_t> order) {
    return add(before, "Transpose", std::make_shared<Transpose>(std::move(order)), {edge});
  }

  /// Adds a node, or its result if its inputs are constant, so that a bias stays a constant that an epilogue can take.
  Edge* add(Node& before, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs) {
    Edge* result = insert_node(graph_, before, std::move(op_type), std::move(op), std::move(inputs));
    folder_.fold(graph_, *result->producer());
    return result;
  }

  /// The edge in channels-last, with leading axes added up to `rank`.
  Edge* channels_last(Node& before, Edge* edge, size_t rank) {
    if (edge->fact.has_rank(rank)) {
      if (const auto found = moved_.find(edge); found != moved_.end()) return found->second;
      if (const auto found = copies_.find(edge); found != copies_.end()) return found->second;
    }
    if (edge->fact.shape && edge->fact.shape->size() < rank) {
      if (edge->fact.static_size() == 1) return edge;
      Edge* axes = graph_.add_constant(make_vector(axis_range(0, rank - edge->fact.shape->size())));
      return transposed(before, add(before, "Unsqueeze", std::make_shared<Unsqueeze>(), {edge, axes}),
                        to_channels_last(rank));
    }
    // Floats are transposed faster than bytes.
    const Node* quantize = produced_by<QuantizeLinear>(edge);
    Edge* copy = byte_scale_of(quantize) && edge->fact.has_rank(rank)
                     ? add(before, quantize->op_type, quantize->op,
                           {channels_last(before, quantize->input(0), rank), quantize->input(1), quantize->input(2)})
                     : transposed(before, edge, to_channels_last(rank));
    if (!copy->is_constant()) copies_[edge] = copy;
    return copy;
  }

  /// The node is dead once all its outputs are finished.
  void finish(Node& node, Edge* result, size_t output = 0) {
    Edge* original = node.output(output);
    const size_t rank = original->fact.shape.value().size();
    graph_.add_node("Transpose", std::make_shared<Transpose>(to_channels_first(rank)), {result}, {original}, &node)
        ->name = node.name;
    moved_[original] = result;
  }

  void move_with_first_input(Node& node, OperatorPtr op) {
    std::vector<Edge*> inputs = node.inputs();
    inputs[0] = channels_last(node, inputs[0], node.output()->fact.shape.value().size());
    finish(node, insert_node(graph_, node, node.op_type, std::move(op), std::move(inputs)));
  }

  void move_convolution(Node& node, std::shared_ptr<WeightedOperator> op) {
    const size_t rank = node.output()->fact.shape.value().size();
    if (rank < 3 || rank > 5 || !node.input(1)->fact.has_rank(rank)) return;
    // An Add would broadcast a bias of the wrong size, so it must provably have the right one.
    Edge* bias = node.input(2);
    if (bias != nullptr && bias->fact.shape != Dims{op->channels(node.input(1)->fact.shape.value())}) return;
    if (bias != nullptr && bias->is_constant()) {
      const Tensor values = std::exchange(bias, nullptr)->fact.constant->load();
      op->epilogue.bias.assign(values.data<float>(), values.data<float>() + values.size());
    }
    Edge* result = insert_node(graph_, node, node.op_type, std::move(op),
                               {channels_last(node, node.input(0), rank), node.input(1)});
    if (bias != nullptr)
      result = insert_node(graph_, node, "Add", std::make_shared<Binary>(BinaryKind::Add), {result, bias});
    finish(node, result);
  }

  void move_integer_convolution(Node& node, size_t rank) {
    IntegerProductParts parts = as_integer_product(node);
    if (parts.op == nullptr) return;
    parts.inputs[0] = channels_last(node, node.input(0), rank);
    finish(node, insert_node(graph_, node, node.op_type, std::move(parts.op), std::move(parts.inputs)));
  }

  void move_dynamic_quantization(Node& node) {
    std::vector<Edge*> results = node.outputs();
    results[0] = graph_.add_edge(node.output()->name);
    Node* moved = graph_.add_node(node.op_type, node.op, {moved_.at(node.input(0))}, results, &node);
    moved->name = node.name;
    infer_node(*moved, OnInvalidNode::Defer);
    finish(node, results[0]);
  }

  void move_pool(Node& node, const Pool& pool) {
    const size_t rank = node.output()->fact.shape.value().size();
    if (pool.kind == PoolKind::Lp || node.outputs().size() != 1 || rank < 3 || rank > 4) return;
    move_with_first_input(node, std::make_shared<ChannelsLastPool>(pool));
  }

  void move_combination(Node& node, size_t rank) {
    const auto is_moved = [&](Edge* edge) { return moved_.contains(edge) && edge->fact.has_rank(rank); };
    const auto is_ranked = [](const Edge* edge) { return edge != nullptr && edge->fact.shape; };
    if (std::ranges::none_of(node.inputs(), is_moved) || !std::ranges::all_of(node.inputs(), is_ranked)) return;
    std::vector<Edge*> inputs = node.inputs();
    for (Edge*& input : inputs) input = channels_last(node, input, rank);
    const auto* concat = node.as<Concat>();
    OperatorPtr op = concat != nullptr ? std::make_shared<Concat>(moved_axis(concat->axis, rank)) : node.op;
    finish(node, insert_node(graph_, node, node.op_type, std::move(op), std::move(inputs)));
  }

  Edge* add_reduction(Node& node, ReduceKind kind, bool keep_dims, const std::vector<int64_t>& axes) {
    return insert_node(graph_, node, node.op_type, std::make_shared<Reduce>(kind, keep_dims),
                       {moved_.at(node.input(0)), graph_.add_constant(make_vector(axes))});
  }

  void move_global_pool(Node& node, const GlobalPool& pool, size_t rank) {
    if (pool.kind == PoolKind::Lp) return;
    finish(node, add_reduction(node, pool.kind == PoolKind::Max ? ReduceKind::Max : ReduceKind::Mean, true,
                               axis_range(1, rank - 1)));
  }

  void move_reduction(Node& node, const Reduce& reduce) {
    const Tensor* listed = node.input(1) != nullptr ? node.input(1)->fact.data() : nullptr;
    if (listed == nullptr || listed->size() == 0) return;
    const size_t rank = node.input(0)->fact.shape.value().size();
    std::vector<int64_t> axes = to_integers(*listed);
    for (int64_t& axis : axes) axis = moved_axis(axis, rank);
    if (reduce.keep_dims) return finish(node, add_reduction(node, reduce.kind, true, axes));
    // The layouts agree once the channels, or all spatial axes, are gone.
    const std::vector<bool> reduced = reduce.reduced_axes(rank, listed);
    if (reduced[1] || std::find(reduced.begin() + 2, reduced.end(), false) == reduced.end()) {
      graph_.replace_uses(node.output(), add_reduction(node, reduce.kind, false, axes));
    }
  }

  void move_resize(Node& node, const Resize& resize, size_t rank) {
    auto op = std::make_shared<Resize>(resize);
    if (op->axes.empty()) op->axes = axis_range(0, rank);
    for (int64_t& axis : op->axes) axis = moved_axis(axis, rank);
    move_with_first_input(node, std::move(op));
  }

  void move_split(Node& node, Split split, size_t rank) {
    split.axis = moved_axis(split.axis, rank);
    std::vector<Edge*> parts;
    for (const Edge* output : node.outputs()) parts.push_back(graph_.add_edge(output->name));
    Node* moved = graph_.add_node(node.op_type, std::make_shared<Split>(split),
                                  {moved_.at(node.input(0)), node.input(1)}, parts, &node);
    moved->name = node.name;
    infer_node(*moved, OnInvalidNode::Defer);
    for (size_t i = 0; i < parts.size(); ++i) finish(node, parts[i], i);
  }

  /// Pad and Slice both name their axes in input 3. Without it, Pad takes all, and Slice as many as it has starts.
  void move_by_axes_input(Node& node, size_t rank) {
    const Edge* listed = node.input(3);
    const std::optional<int64_t> count = node.as<Pad>() != nullptr ? rank : node.input(1)->fact.static_size();
    if (listed != nullptr ? listed->fact.data() == nullptr : !count) return;
    std::vector<int64_t> axes = listed != nullptr ? to_integers(*listed->fact.data()) : axis_range(0, *count);
    const auto limit = static_cast<int64_t>(rank);
    if (std::ranges::any_of(axes, [limit](int64_t axis) { return axis < -limit || axis >= limit; })) return;
    for (int64_t& axis : axes) axis = moved_axis(axis, rank);
    graph_.set_input(node, 3, graph_.add_constant(make_vector(axes)));
    move_with_first_input(node, node.op);
  }

  Graph& graph_;
  ConstantFolder folder_;
  /// Results that are computed in channels-last, and values that were transposed to it on the way in.
  std::unordered_map<const Edge*, Edge*> moved_;
  std::unordered_map<const Edge*, Edge*> copies_;
};

}  // namespace

void use_channels_last(Graph& graph) {
  LayoutPass pass(graph);
  rewrite_nodes(graph, [&pass](Node& node) { pass.visit(node); });
  // A model that was channels-last to begin with now has pairs of transposes that cancel.
  rewrite_nodes(graph, [&graph](Node& node) {
    if (node.as<Transpose>() != nullptr) clean_up(graph, node);
  });
}

}  // namespace turnout::cpu
