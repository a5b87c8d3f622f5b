#include "engine/plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "engine/stages.h"

namespace turnout {
namespace {

class PlanCompiler {
 public:
  PlanCompiler(Graph& graph, KernelLibrary& kernels) : graph_(graph), kernels_(kernels) {}

  Plan compile() && {
    const std::vector<Stage> stages = split_into_stages(graph_, kernels_.device() != nullptr);
    for (size_t index = 0; index < stages.size(); ++index) {
      for (const Node* node : stages[index].nodes) stage_of_[node] = index;
    }
    for (const Edge* input : graph_.inputs()) frame_index(input);
    if (kernels_.device() == nullptr) pack_largest_first();
    for (const Stage& stage : stages) {
      plan_.stages.push_back(stage.is_dynamic ? Plan::CompiledStage{dynamic_step(*stage.nodes.front())}
                                              : Plan::CompiledStage{segment(stage)});
    }
    for (const Edge* output : graph_.outputs()) plan_.outputs.push_back(source(output));
    mark_last_uses();
    return std::move(plan_);
  }

 private:
  int frame_index(const Edge* edge) {
    const auto [entry, is_new] = frame_indices_.try_emplace(edge, plan_.frame_size);
    if (is_new) ++plan_.frame_size;
    return entry->second;
  }

  /// The last stage that needs the edge, counting from `first`.
  size_t last_stage(const Edge& edge, size_t first) const {
    if (edge.is_graph_output()) return stage_of_.size();
    for (const Node* user : edge.users()) first = std::max(first, stage_of_.at(user));
    return first;
  }

  void mark_last_uses() {
    for (const auto& [edge, index] : frame_indices_) {
      const size_t last = last_stage(*edge, edge->producer() != nullptr ? stage_of_.at(edge->producer()) : 0);
      if (last < plan_.stages.size()) plan_.stages[last].last_uses.push_back(index);
    }
  }

  const ConstantPtr& loaded(const Edge& edge) {
    ConstantPtr& constant = loaded_[&edge];
    if (constant == nullptr) constant = std::make_shared<const Constant>(edge.fact.constant->load());
    return constant;
  }

  Source source(const Edge* edge) {
    if (edge == nullptr) return {};
    if (edge->is_constant()) return {.constant = *loaded(*edge)->resident()};
    return {.frame_index = frame_index(edge)};
  }

  /// Frees each constant once its last user has packed it, so that the weights are never in memory twice.
  void release_constants(const Node& node) {
    for (Edge* input : node.inputs()) {
      if (input == nullptr || !input->is_constant() || input->is_graph_output()) continue;
      if (input->users().size() == 1 || ++compiled_uses_[input] == input->users().size())
        input->fact.constant = nullptr;
    }
  }

  DynamicStep dynamic_step(Node& node) {
    DynamicStep step{.node = &node};
    for (const Edge* input : node.inputs()) step.inputs.push_back(source(input));
    for (const Edge* output : node.outputs()) step.outputs.push_back(output != nullptr ? frame_index(output) : kAbsent);
    for (const auto& region : node.regions) step.regions.push_back(compile_plan(*region, kernels_));
    release_constants(node);
    return step;
  }

  Slot new_slot(const Edge& edge, const Stage& stage) {
    Slot slot;
    slot.fact.type = edge.fact.type;
    const size_t index = plan_.stages.size();
    if (edge.is_constant()) {
      slot.origin = Slot::Origin::Constant;
      slot.fact.shape = edge.fact.shape;
    } else if (edge.producer() == nullptr || stage_of_.at(edge.producer()) != index) {
      slot.origin = Slot::Origin::Frame;
      slot.frame_index = frame_index(&edge);
      slot.is_keyed = stage.needed_at_bind.contains(&edge);
    } else if (last_stage(edge, index) != index) {
      slot.frame_index = frame_index(&edge);
    }
    return slot;
  }

  /// A weight is resident twice while it is packed. An output layer, which is the largest and comes last, would add its
  /// size to the peak.
  void pack_largest_first() {
    constexpr int64_t kMinElements = 1 << 22;
    std::multimap<int64_t, const Node*, std::greater<>> by_size;
    for (const Node* node : graph_.nodes()) {
      const Edge* weights = node->input(1);
      if (weights != nullptr && weights->is_constant() && weights->fact.constant->size() >= kMinElements &&
          weights->fact.data() == nullptr && !node->op->traits().is_dynamic)
        by_size.emplace(weights->fact.constant->size(), node);
    }
    for (const auto& [size, node] : by_size) {
      try {
        early_kernels_[node] = kernels_.select(*node);
      } catch (...) {
        node->rethrow_named();
      }
    }
  }

  void select_kernel(Step& step) {
    const bool on_device = kernels_.device() != nullptr;
    if (on_device && (step.runs_at_bind || step.node->op->traits().is_view)) return;
    const auto early = early_kernels_.find(step.node);
    step.kernel = early != early_kernels_.end() ? std::move(early->second) : kernels_.select(*step.node);
    require(step.kernel != nullptr || !on_device, ErrorCode::NotImplemented, "the device has no kernel for it");
  }

  void note_read(const Step& step, size_t index, Slot& slot) {
    if (step.kernel != nullptr && !step.kernel->reads_input(index)) return;
    const Edge& edge = *step.node->input(index);
    Device* device = kernels_.device();
    const bool at_run = !step.runs_at_bind && !step.node->op->traits().is_shape_input(index);
    slot.is_read_at_run |= at_run;
    if (!edge.is_constant()) return;
    if (device == nullptr || !at_run) {
      slot.fact.constant = loaded(edge);
      return;
    }
    slot.stored = device->hold(edge.fact.constant);
  }

  Segment segment(const Stage& stage) {
    Segment segment = {.device = kernels_.device()};
    std::unordered_map<const Edge*, int> slots = {{nullptr, kAbsent}};
    // Most nodes bring a weight and a result.
    slots.reserve(2 * stage.nodes.size());
    segment.steps.reserve(stage.nodes.size());
    const auto slot_of = [&](const Edge* edge) {
      const auto [entry, is_new] = slots.try_emplace(edge, static_cast<int>(segment.slots.size()));
      if (is_new && segment.slots.emplace_back(new_slot(*edge, stage)).origin == Slot::Origin::Frame) {
        segment.entering_slots.push_back(entry->second);
      }
      return entry->second;
    };
    for (const Node* node : stage.nodes) {
      Step& step = segment.steps.emplace_back(Step{.node = node, .runs_at_bind = stage.runs_at_bind.contains(node)});
      try {
        select_kernel(step);
        for (const Edge* input : node->inputs()) {
          const int slot = step.inputs.emplace_back(slot_of(input));
          if (input != nullptr) note_read(step, step.inputs.size() - 1, segment.slots[slot]);
        }
      } catch (...) {
        node->rethrow_named();
      }
      for (const Edge* output : node->outputs()) step.outputs.push_back(slot_of(output));
      release_constants(*node);
    }
    return segment;
  }

  Graph& graph_;
  KernelLibrary& kernels_;
  Plan plan_;
  std::unordered_map<const Node*, size_t> stage_of_;
  std::unordered_map<const Edge*, int> frame_indices_;
  std::unordered_map<const Edge*, ConstantPtr> loaded_;
  std::unordered_map<const Node*, std::unique_ptr<Kernel>> early_kernels_;
  std::unordered_map<const Edge*, size_t> compiled_uses_;
};

}  // namespace

Plan compile_plan(Graph& graph, KernelLibrary& kernels) { return PlanCompiler(graph, kernels).compile(); }

}  // namespace turnout
