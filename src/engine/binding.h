#pragma once

#include <vector>

#include "engine/memory_plan.h"
#include "engine/plan.h"
#include "turnout/options.h"

namespace turnout {

using Frame = std::vector<Value>;

/// Throws if the caller has asked for the run to end.
void check_not_terminated(const RunOptions* options);

/// A segment, bound to the shapes that enter it: a flat list of launches, and a place for every tensor.
class Binding {
 public:
  Binding(const Segment& segment, const Frame& frame);
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;

  /// The frame's values must have the shapes, and where they are keyed the elements, that this was bound to.
  void run(Frame& frame, Arena& arena, const RunOptions* options);

 private:
  struct BoundStep {
    const Step* step;
    Launch launch;
    int64_t scratch_offset = 0;
  };
  struct Placed {
    int slot;
    int64_t offset;
  };

  const Fact& fact_of(int slot, const std::vector<Fact>& facts) const;
  void enter(const Frame& frame, std::vector<Fact>& facts);
  void infer_outputs(const Step& step, std::vector<Fact>& facts);
  Operands operands_of(const Step& step);
  void bind_step(const Step& step, std::vector<Fact>& facts);
  void run_now(const Step& step, const Launch& launch, std::vector<Fact>& facts);
  void place_tensors();

  const Segment& segment_;
  /// One for each slot. Only constants and the results of shape arithmetic own their elements.
  std::vector<Tensor> tensors_;
  /// The slot whose memory each slot uses: itself, unless it is a view.
  std::vector<int> roots_;
  /// The operands of all steps, end to end.
  std::vector<Tensor*> operands_;
  std::vector<BoundStep> steps_;

  std::vector<Placed> in_arena_;
  int64_t arena_bytes_ = 0;
  const std::byte* arena_start_ = nullptr;
  /// The slots that get new memory in each run, those that move with it or with the frame's, and those that leave.
  std::vector<int> allocated_;
  std::vector<int> moving_;
  std::vector<int> leaving_;
  std::vector<Tensor> allocations_;
};

}  // namespace turnout
