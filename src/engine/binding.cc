#include "engine/binding.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "ops/inference.h"

namespace turnout {
namespace {

/// A tensor whose address is filled in later.
Tensor unplaced(const Fact& fact) {
  std::optional<Shape> shape = fact.shape ? to_shape(*fact.shape) : std::nullopt;
  require(shape.has_value(), ErrorCode::Fail, "the shape of the result cannot be worked out from its inputs");
  return Tensor::borrow(fact.type, std::move(*shape), nullptr);
}

/// Kernels were chosen by the types that inference found at load.
void require_planned_type(const Slot& slot, DataType type) {
  require(slot.fact.type == type || slot.fact.type == DataType::Undefined, ErrorCode::InvalidGraph,
          "a value that the graph makes {} turns out to be {}", type_name(slot.fact.type), type_name(type));
}

}  // namespace

void check_not_terminated(const RunOptions* options) {
  require(options == nullptr || !options->terminate.load(std::memory_order_relaxed), ErrorCode::Fail,
          "The run was ended because its terminate flag is set");
}

Binding::Binding(const Segment& segment, const Frame& frame)
    : segment_(segment), tensors_(segment.slots.size()), roots_(segment.slots.size()) {
  std::iota(roots_.begin(), roots_.end(), 0);
  size_t operand_count = 0;
  for (const Step& step : segment.steps) operand_count += step.inputs.size() + step.outputs.size();
  operands_.reserve(operand_count);
  steps_.reserve(segment.steps.size());

  std::vector<Fact> facts(segment.slots.size());
  enter(frame, facts);
  for (const Step& step : segment.steps) {
    try {
      bind_step(step, facts);
    } catch (...) {
      step.node->rethrow_named();
    }
  }
  place_tensors();
}

const Fact& Binding::fact_of(int slot, const std::vector<Fact>& facts) const {
  return segment_.slots[slot].origin == Slot::Origin::Constant ? segment_.slots[slot].fact : facts[slot];
}

void Binding::enter(const Frame& frame, std::vector<Fact>& facts) {
  for (size_t index = 0; index < segment_.slots.size(); ++index) {
    const Slot& slot = segment_.slots[index];
    if (slot.origin == Slot::Origin::Step) continue;
    if (slot.origin == Slot::Origin::Frame) {
      const Tensor& value = frame[slot.frame_index].tensor();
      require_planned_type(slot, value.type());
      facts[index] = slot.is_keyed ? Fact::of(std::make_shared<const Constant>(value.clone()))
                                   : Fact::of(value.type(), to_dims(value.shape()));
    }
    const Fact& fact = fact_of(static_cast<int>(index), facts);
    tensors_[index] = fact.data() != nullptr ? *fact.data() : unplaced(fact);
  }
}

void Binding::infer_outputs(const Step& step, std::vector<Fact>& facts) {
  std::vector<const Fact*> inputs;
  inputs.reserve(step.inputs.size());
  for (const int slot : step.inputs) inputs.push_back(slot == kAbsent ? nullptr : &fact_of(slot, facts));
  std::vector<Fact> outputs = Inference::run(*step.node, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int slot = step.outputs[i];
    if (slot == kAbsent) continue;
    require_planned_type(segment_.slots[slot], outputs[i].type);
    tensors_[slot] = unplaced(outputs[i]);
    facts[slot] = std::move(outputs[i]);
  }
}

Operands Binding::operands_of(const Step& step) {
  const auto append = [this](const std::vector<int>& slots) {
    for (const int slot : slots) operands_.push_back(slot == kAbsent ? nullptr : &tensors_[slot]);
    return std::span(operands_).last(slots.size());
  };
  return {append(step.inputs), append(step.outputs)};
}

void Binding::bind_step(const Step& step, std::vector<Fact>& facts) {
  infer_outputs(step, facts);
  const Operands operands = operands_of(step);
  const Operator& op = *step.node->op;
  Launch launch = {[](float* /*scratch*/) {}};
  if (std::any_of(operands.outputs.begin(), operands.outputs.end(),
                  [](const Tensor* output) { return output != nullptr && output->size() != 0; })) {
    if (op.traits().is_view) {
      launch = Launch::view();
    } else {
      launch = step.kernel != nullptr ? step.kernel->bind(operands) : Launch::plain(op, operands);
    }
  }
  if (step.runs_at_bind) {
    run_now(step, launch, facts);
  } else if (launch.is_view()) {
    roots_[step.outputs.front()] = roots_[step.inputs.front()];
  } else {
    steps_.push_back({&step, std::move(launch)});
  }
}

void Binding::run_now(const Step& step, const Launch& launch, std::vector<Fact>& facts) {
  for (const int slot : step.outputs) {
    if (slot == kAbsent) continue;
    Tensor& tensor = tensors_[slot];
    tensor = launch.is_view() ? reshaped(tensors_[step.inputs.front()], tensor.shape())
                              : Tensor(tensor.type(), tensor.shape());
    facts[slot].constant = std::make_shared<const Constant>(tensor);
  }
  if (launch.is_view()) return;
  const auto scratch = launch.scratch_size == 0 ? nullptr : allocate_aligned(launch.scratch_size * sizeof(float));
  launch.run(static_cast<float*>(scratch.get()));
}

void Binding::place_tensors() {
  const auto slot_count = static_cast<int>(tensors_.size());
  std::vector<int> last_step(slot_count, 0);
  for (size_t index = 0; index < steps_.size(); ++index) {
    for (const int slot : steps_[index].step->inputs) {
      if (slot != kAbsent) last_step[roots_[slot]] = static_cast<int>(index);
    }
  }
  std::vector<bool> outlives_run(slot_count, false);
  for (int slot = 0; slot < slot_count; ++slot) {
    if (segment_.slots[slot].origin != Slot::Origin::Step || segment_.slots[slot].frame_index == kAbsent) continue;
    leaving_.push_back(slot);
    outlives_run[roots_[slot]] = true;
  }

  std::vector<bool> moves(slot_count, false);
  for (const int slot : segment_.entering_slots) moves[slot] = !segment_.slots[slot].is_keyed;
  std::vector<int> lifetime_of(slot_count, kAbsent);
  std::vector<Lifetime> lifetimes;
  for (size_t index = 0; index < steps_.size(); ++index) {
    BoundStep& bound = steps_[index];
    const auto now = static_cast<int>(index);
    for (const int slot : bound.step->outputs) {
      if (slot == kAbsent) continue;
      if (outlives_run[slot] || tensors_[slot].type() == DataType::String) {
        allocated_.push_back(slot);
        moves[slot] = true;
      } else {
        lifetime_of[slot] = static_cast<int>(lifetimes.size());
        lifetimes.push_back({static_cast<int64_t>(tensors_[slot].byte_size()), now, std::max(now, last_step[slot])});
      }
    }
    if (bound.launch.scratch_size == 0) continue;
    bound.scratch_offset = static_cast<int64_t>(lifetimes.size());
    lifetimes.push_back({checked_multiply(bound.launch.scratch_size, sizeof(float)), now, now});
  }

  const MemoryPlan plan = plan_memory(lifetimes);
  arena_bytes_ = plan.total_bytes;
  for (BoundStep& bound : steps_) {
    if (bound.launch.scratch_size != 0) bound.scratch_offset = plan.offsets[bound.scratch_offset];
  }
  for (int slot = 0; slot < slot_count; ++slot) {
    const int root = roots_[slot];
    if (lifetime_of[root] != kAbsent) {
      in_arena_.push_back({slot, plan.offsets[lifetime_of[root]]});
    } else if (moves[root]) {
      moving_.push_back(slot);
    } else if (root != slot) {
      tensors_[slot] = reshaped(tensors_[root], tensors_[slot].shape());
    }
  }
  allocations_.resize(slot_count);
}

void Binding::run(Frame& frame, Arena& arena, const RunOptions* options) {
  std::byte* start = arena.reserve(arena_bytes_);
  if (start != arena_start_) {
    for (const Placed& placed : in_arena_) TensorStorage::point_at(tensors_[placed.slot], start + placed.offset);
    arena_start_ = start;
  }
  for (const int slot : allocated_) allocations_[slot] = Tensor(tensors_[slot].type(), tensors_[slot].shape());
  const auto memory_of = [&](int slot) -> const Tensor& {
    const int root = roots_[slot];
    const Slot& origin = segment_.slots[root];
    if (origin.origin == Slot::Origin::Frame) return frame[origin.frame_index].tensor();
    return allocations_[root].data() != nullptr ? allocations_[root] : tensors_[root];
  };
  for (const int slot : moving_) TensorStorage::point_at(tensors_[slot], memory_of(slot).data());

  for (const BoundStep& bound : steps_) {
    check_not_terminated(options);
    try {
      bound.launch.run(reinterpret_cast<float*>(start + bound.scratch_offset));
    } catch (...) {
      bound.step->node->rethrow_named();
    }
  }

  for (const int slot : leaving_)
    frame[segment_.slots[slot].frame_index] = reshaped(memory_of(slot), tensors_[slot].shape());
  for (const int slot : allocated_) allocations_[slot] = {};
}

}  // namespace turnout
