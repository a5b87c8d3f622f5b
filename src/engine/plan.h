#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "engine/kernel.h"

namespace turnout {

/// Stands for an operand that is left out, and for a value that has no place in the frame.
inline constexpr int kAbsent = -1;

/// A tensor that a segment's steps read or write.
struct Slot {
  enum class Origin { Frame, Constant, Step };

  Origin origin = Origin::Step;
  /// Where it comes from; or, for a step's result that a later stage needs, where it goes.
  int frame_index = kAbsent;
  /// Its elements decide shapes, so a binding holds for these elements only.
  bool is_keyed = false;
  /// A launch reads its elements, so they must be where the kernels are.
  bool is_read_at_run = false;
  /// Its type; and a constant's shape, with its elements if the host needs them.
  Fact fact;
  /// A constant that a launch reads on a device.
  Tensor stored;
};

struct Step {
  const Node* node = nullptr;
  /// Null for the reference implementation.
  std::unique_ptr<Kernel> kernel;
  std::vector<int> inputs;
  std::vector<int> outputs;
  bool runs_at_bind = false;
};

/// Steps that are bound together, and whose intermediate results share an arena.
struct Segment {
  Device* device = nullptr;
  std::vector<Slot> slots;
  std::vector<int> entering_slots;
  std::vector<Step> steps;
};

struct Plan;

/// A value for a dynamic step or for the caller: one in the frame, a constant, or neither if it is left out.
struct Source {
  int frame_index = kAbsent;
  Value constant;
};

struct DynamicStep {
  const Node* node = nullptr;
  std::vector<Source> inputs;
  std::vector<int> outputs;
  std::vector<Plan> regions;
};

/// A compiled graph. It is immutable, and serves any shapes. Values pass between its stages through a frame, whose
/// first entries are the graph's inputs.
struct Plan {
  struct CompiledStage {
    std::variant<Segment, DynamicStep> work;
    /// The frame's entries that nothing needs afterwards.
    std::vector<int> last_uses;
  };

  std::vector<CompiledStage> stages;
  std::vector<Source> outputs;
  int frame_size = 0;
};

/// The graph needs its facts, and must outlive the plan. Its constants move into the plan.
Plan compile_plan(Graph& graph, KernelLibrary& kernels);

}  // namespace turnout
