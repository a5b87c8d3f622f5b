#include "providers/compiled/subgraphs.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ops/operator.h"
#include "providers/compiled/claims.h"
#include "providers/compiled/input_checks.h"

namespace turnout::compiled {
namespace {

class SubgraphCutter {
 public:
  SubgraphCutter(const Graph& graph, const SupportedOps& supported_ops) : supported_ops_(supported_ops) {
    for (const Edge* input : graph.inputs()) slot_of(input);
    for (const Node* node : graph.nodes()) add(*node);
    close();
    for (const Edge* output : graph.outputs()) schedule.outputs.push_back(slot_of(output));
  }

  Schedule schedule;

 private:
  size_t slot_of(const Edge* edge) {
    const auto [entry, is_new] = slots_.try_emplace(edge, slots_.size());
    if (is_new) schedule.slots.push_back(edge->is_constant() ? edge->fact.constant->load() : Tensor());
    return entry->second;
  }

  /// Whether its elements will be known when the open subgraph is compiled.
  bool is_known(const Edge* edge) const { return edge == nullptr || edge->is_constant() || known_.contains(edge); }

  bool is_pending(const Edge* edge) const { return !is_known(edge) && members_.contains(edge->producer()); }

  void add(const Node& node) {
    const Traits traits = node.op->traits();
    const bool is_folded = node.is_shape_arithmetic || !refusal_of(node, supported_ops_).empty();
    std::vector<const Edge*> needed;
    for (size_t i = 0; i < node.inputs().size() && !traits.reads_only_shapes; ++i) {
      if (node.input(i) != nullptr && (is_folded || traits.is_shape_input(i))) needed.push_back(node.input(i));
    }
    if (std::ranges::any_of(needed, [this](const Edge* edge) { return is_pending(edge); }) ||
        is_pending(source_of_indices(node))) {
      close();
    }
    known_.insert(needed.begin(), needed.end());
    if (traits.reads_only_shapes ||
        std::ranges::all_of(node.inputs(), [this](const Edge* edge) { return is_known(edge); })) {
      known_.insert(node.outputs().begin(), node.outputs().end());
    }
    members_.insert(&node);
    open_.push_back(&node);
  }

  Edge* enter(Subgraph& subgraph, const Edge* edge) {
    if (edge->is_constant())
      return subgraph.graph.add_edge(edge->name,
                                     Fact::of(std::make_shared<const Constant>(edge->fact.constant->load())));
    subgraph.inputs.push_back(slot_of(edge));
    subgraph.is_keyed.push_back(is_known(edge));
    return subgraph.graph.add_input(edge->name, edge->fact);
  }

  void close() {
    if (open_.empty()) return;
    Subgraph& subgraph = schedule.subgraphs.emplace_back();
    std::unordered_map<const Edge*, Edge*> copies = {{nullptr, nullptr}};
    const auto is_member = [this](const Node* user) { return members_.contains(user); };
    for (const Node* node : open_) {
      std::vector<Edge*> inputs;
      for (const Edge* input : node->inputs()) {
        if (!copies.contains(input)) copies.emplace(input, enter(subgraph, input));
        inputs.push_back(copies.at(input));
      }
      std::vector<Edge*> outputs;
      for (const Edge* output : node->outputs()) {
        outputs.push_back(output != nullptr ? copies[output] = subgraph.graph.add_edge(output->name, output->fact)
                                            : nullptr);
        if (output == nullptr || (!output->is_graph_output() && std::ranges::all_of(output->users(), is_member)))
          continue;
        subgraph.outputs.push_back(slot_of(output));
        subgraph.graph.add_output(outputs.back());
      }
      Node* copy = subgraph.graph.add_node(node->op_type, node->op, std::move(inputs), std::move(outputs));
      copy->name = node->name;
      copy->spelling = node->spelling;
    }
    open_.clear();
    members_.clear();
    known_.clear();
  }

  const SupportedOps& supported_ops_;
  std::unordered_map<const Edge*, size_t> slots_;
  std::vector<const Node*> open_;
  std::unordered_set<const Node*> members_;
  std::unordered_set<const Edge*> known_;
};

}  // namespace

Schedule cut_into_subgraphs(const Graph& graph, const SupportedOps& supported_ops) {
  return std::move(SubgraphCutter(graph, supported_ops).schedule);
}

}  // namespace turnout::compiled
