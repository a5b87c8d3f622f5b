#pragma once

#include <map>
#include <memory>
#include <utility>

#include "base/memory.h"
#include "base/os/machine.h"
#include "base/thread_pool.h"
#include "kernels/kernels.h"
#include "tensor/constant.h"

namespace turnout::cpu {

/// What a kernel runs on. It outlives the kernels.
struct Machine {
  VectorKernels vector;
  std::shared_ptr<ThreadPool> pool;
  bool allows_winograd = false;
  /// What one core's L2 cache holds.
  int64_t level2_floats = level2_cache_bytes() / 4;
};

/// Where kernels keep what they pack.
class WeightStore {
 public:
  explicit WeightStore(ThreadPool& threads) : threads_(threads) {}

  using Floats = std::shared_ptr<const float>;

  /// Packs a constant with `pack(elements, target)`. Layers that share a constant, and give the same `layout` (which 0
  /// never is), share the result.
  Floats pack(const ConstantPtr& constant, int layout, int64_t floats, FunctionRef<void(const float*, float*)> pack);

 private:
  ThreadPool& threads_;
  WeightPool pool_;
  struct ByOwner {
    using Key = std::pair<std::weak_ptr<const Constant>, int>;
    bool operator()(const Key& a, const Key& b) const {
      return a.second != b.second ? a.second < b.second : a.first.owner_before(b.first);
    }
  };
  std::map<ByOwner::Key, Floats, ByOwner> packed_;
};

/// A rough time in nanoseconds for streaming over one float, for ThreadPool::run_ranges.
inline constexpr double kStreamingCost = 0.15;

}  // namespace turnout::cpu
