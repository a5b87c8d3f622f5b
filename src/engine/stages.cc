#include "engine/stages.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ops/operator.h"

namespace turnout {
namespace {

/// When a value's elements can be known.
enum class Known {
  Cheaply,   ///< From shapes, through small tensors only. Always worked out while binding.
  IfNeeded,  ///< From shapes and from small integers that enter the stage. Worked out while binding if a shape needs
             ///< it.
  AtRun,
};

bool is_dynamic(const Node& node) {
  return node.op->traits().is_dynamic || std::any_of(node.inputs().begin(), node.inputs().end(), [](const Edge* edge) {
           return edge != nullptr && !edge->fact.is_tensor();
         });
}

class StageBuilder {
 public:
  explicit StageBuilder(bool on_device) : on_device_(on_device) {}

  void add(Node* node) {
    if (is_dynamic(*node)) {
      close();
      stages_.push_back({.nodes = {node}, .is_dynamic = true});
      return;
    }
    if (waits_for_data(*node)) close();
    const Known known = classify(*node);
    for (const Edge* output : node->outputs()) {
      if (output != nullptr) produced_[output] = known;
    }
    open_.emplace_back(node, known);
  }

  std::vector<Stage> finish() && {
    close();
    return std::move(stages_);
  }

 private:
  bool waits_for_data(const Node& node) const {
    const Traits traits = node.op->traits();
    const bool needs_all = on_device_ && node.is_shape_arithmetic && !traits.reads_only_shapes;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const auto entry = produced_.find(node.input(i));
      if ((needs_all || traits.is_shape_input(i)) && entry != produced_.end() && entry->second == Known::AtRun)
        return true;
    }
    return false;
  }

  Known when_known(const Edge* edge) const {
    if (edge == nullptr || edge->is_constant()) return Known::Cheaply;
    if (const auto entry = produced_.find(edge); entry != produced_.end()) return entry->second;
    return is_small(edge) && is_integer(edge->fact.type) ? Known::IfNeeded : Known::AtRun;
  }

  Known classify(const Node& node) const {
    const Traits traits = node.op->traits();
    if (traits.reads_only_shapes) return Known::Cheaply;
    if (on_device_) return node.is_shape_arithmetic ? Known::Cheaply : Known::AtRun;
    if (traits.is_random) return Known::AtRun;
    // A binding keeps what it computes, so it computes nothing large.
    const bool is_cheap = std::all_of(node.outputs().begin(), node.outputs().end(), is_small);
    if (!is_cheap && !node.is_shape_arithmetic) return Known::AtRun;
    Known known = Known::Cheaply;
    for (const Edge* input : node.inputs()) known = std::max(known, when_known(input));
    return known;
  }

  void close() {
    if (open_.empty()) return;
    Stage& stage = stages_.emplace_back();
    for (auto entry = open_.rbegin(); entry != open_.rend(); ++entry) {
      const auto [node, known] = *entry;
      const bool at_bind = known == Known::Cheaply ||
                           std::any_of(node->outputs().begin(), node->outputs().end(),
                                       [&stage](const Edge* edge) { return stage.needed_at_bind.contains(edge); });
      if (at_bind) stage.runs_at_bind.insert(node);
      if (node->op->traits().reads_only_shapes) continue;
      for (size_t i = 0; i < node->inputs().size(); ++i) {
        if (node->input(i) != nullptr && (at_bind || node->op->traits().is_shape_input(i)))
          stage.needed_at_bind.insert(node->input(i));
      }
    }
    for (const auto& [node, known] : std::exchange(open_, {})) stage.nodes.push_back(node);
    produced_ = {};
  }

  bool on_device_;
  std::vector<Stage> stages_;
  std::vector<std::pair<Node*, Known>> open_;
  std::unordered_map<const Edge*, Known> produced_;
};

}  // namespace

std::vector<Stage> split_into_stages(const Graph& graph, bool on_device) {
  StageBuilder builder(on_device);
  for (Node* node : graph.nodes()) builder.add(node);
  return std::move(builder).finish();
}

}  // namespace turnout
