#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/retention.h"
#include "engine/output_pool.h"
#include "tensor/device.h"

namespace turnout {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  int64_t bytes;
  int first_step;
  int last_step;
};

struct MemoryPlan {
  /// One for each lifetime. Those that overlap in time do not overlap in memory.
  std::vector<int64_t> offsets;
  int64_t total_bytes = 0;
};

/// Takes the lowest gap that fits, which keeps reusing the memory that is already in the cache. The lifetimes must be
/// in order of their first step.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes);

/// The memory that a plan's offsets count from.
class Arena {
 public:
  explicit Arena(Device* device) : device_(device) {}
  const Tensor& reserve(int64_t bytes);
  /// For a result that outlives the run.
  Tensor allocate(const Tensor& like);
  /// Ends a run. A device's pool takes the memory back, so that the partitions of a split model share it; the host's
  /// is kept as far as its Retention allows.
  void finish();

 private:
  Device* device_;
  Tensor memory_;
  int64_t capacity_ = -1;
  /// The most that this run has reserved.
  int64_t needed_ = 0;
  Retention retention_;
  std::shared_ptr<OutputPool> output_pool_;
};

}  // namespace turnout
