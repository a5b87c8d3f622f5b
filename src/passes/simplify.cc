#include "passes/simplify.h"

#include <algorithm>
#include <utility>

#include "ops/control/control_flow.h"
#include "ops/graph_builder.h"
#include "ops/math/matmul.h"
#include "ops/nn/convolution.h"
#include "ops/quantized/linear.h"
#include "passes/clean_up.h"
#include "passes/duplicates.h"
#include "passes/folding.h"
#include "passes/match.h"

namespace turnout {
namespace {

void localize_captures(Graph& graph, Node& node) {
  for (size_t capture = node.capture_count; capture-- > 0;) {
    const size_t from_end = node.capture_count - capture;
    const ConstantPtr& constant = node.input(node.inputs().size() - from_end)->fact.constant;
    for (const auto& region : node.regions) {
      Edge* inner = region->inputs()[region->inputs().size() - from_end];
      if (constant != nullptr) region->replace_uses(inner, region->add_edge(inner->name, Fact::of(constant)));
    }
  }
  graph.remove_unused_captures(node);
}

/// Bytes that are multiplied by other bytes stay as they are, for a provider with integer kernels.
bool dequantizes_integer_weights(const Node& node) {
  if (node.as<DequantizeLinear>() == nullptr || node.output() == nullptr || !is_byte_integer(node.input(0)->fact.type))
    return false;
  return std::ranges::any_of(node.output()->users(), [&node](const Node* user) {
    const bool is_product = user->as<Conv>() != nullptr || user->as<Gemm>() != nullptr || user->as<MatMul>() != nullptr;
    return is_product && user->input(1) == node.output() && produced_by<DequantizeLinear>(user->input(0)) != nullptr;
  });
}

/// One pass in order. Each node sees inputs that are already as simple as they will get.
class Simplifier {
 public:
  Simplifier(Graph& graph, OnInvalidNode on_invalid, bool merges_duplicates, const KeepsWhole& keeps_whole,
             ConstantFolder& folder)
      : graph_(graph),
        on_invalid_(on_invalid),
        merges_duplicates_(merges_duplicates),
        keeps_whole_(keeps_whole),
        folder_(folder) {}

  void run() {
    graph_.remove_dead();
    schedule(graph_.nodes());
    while (!pending_.empty()) {
      Node* node = pending_.back();
      pending_.pop_back();
      if (!Graph::is_removed(*node)) visit(*node);
    }
    graph_.remove_dead();
  }

 private:
  void schedule(const std::vector<Node*>& nodes) { pending_.insert(pending_.end(), nodes.rbegin(), nodes.rend()); }

  void visit(Node& node) {
    if (inline_known_branch(node)) return;
    if (!node.regions.empty() && node.as<FunctionOp>() == nullptr) simplify_regions(node);
    infer_node(node, on_invalid_);
    if (keeps_whole_ && keeps_whole_(node)) return;
    if (const auto parts = expand_function_op(graph_, node)) return schedule(*parts);
    if (!dequantizes_integer_weights(node) && folder_.fold(graph_, node)) return;
    if (Node* rest = clean_up(graph_, node); rest != nullptr && merges_duplicates_) duplicates_.merge(graph_, *rest);
  }

  void simplify_regions(Node& node) {
    localize_captures(graph_, node);
    infer_node(node, on_invalid_);
    for (const auto& region : node.regions)
      Simplifier(*region, OnInvalidNode::Defer, merges_duplicates_, keeps_whole_, folder_).run();
    localize_captures(graph_, node);
  }

  bool inline_known_branch(Node& node) {
    const Tensor* condition =
        node.as<If>() != nullptr && node.input(0) != nullptr ? node.input(0)->fact.data() : nullptr;
    if (condition == nullptr || condition->type() != DataType::Bool || condition->size() != 1) return false;
    const Graph& branch = *node.regions[*condition->data<bool>() ? 0 : 1];
    const std::vector<Edge*> results =
        graph_.inline_graph(branch, std::span(node.inputs()).last(node.capture_count), &node);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      if (node.output(i) != nullptr) graph_.replace_uses(node.output(i), results[i]);
    }
    schedule(Graph::nodes_before(node, branch.nodes().size()));
    graph_.remove_node(node);
    return true;
  }

  Graph& graph_;
  OnInvalidNode on_invalid_;
  bool merges_duplicates_;
  const KeepsWhole& keeps_whole_;
  ConstantFolder& folder_;
  DuplicateMerger duplicates_;
  std::vector<Node*> pending_;
};

}  // namespace

void simplify(Graph& graph, OnInvalidNode on_invalid, bool merges_duplicates, const KeepsWhole& keeps_whole) {
  ConstantFolder folder;
  Simplifier(graph, on_invalid, merges_duplicates, keeps_whole, folder).run();
}

void push_constants_into_regions(Graph& graph) {
  for (Node* node : graph.nodes()) {
    localize_captures(graph, *node);
    for (const auto& region : node->regions) push_constants_into_regions(*region);
  }
}

}  // namespace turnout
