#include "providers/gpu/throttle.h"

#include <algorithm>
#include <utility>

namespace turnout::gpu {

/// The time includes that spent behind other work, so this errs towards short batches.
double Throttle::batch_work_at_pace_of(const Batch& finished) {
  constexpr std::chrono::duration<double> kBatchTime = std::chrono::milliseconds(100);
  const Clock::duration taken =
      std::max<Clock::duration>(Clock::now() - finished.begun, std::chrono::microseconds(100));
  return std::max(kMinBatchWork, finished.work * (kBatchTime / taken));
}

void Throttle::add(Driver& driver, double work) {
  std::unique_lock lock(mutex_);
  if (open_.work == 0) open_.begun = Clock::now();
  open_.work += work;
  if (open_.work < batch_work_) return;
  open_.end = driver.fence();
  const Batch awaited = std::exchange(previous_, std::exchange(open_, {}));
  lock.unlock();
  if (!awaited.end) return;
  awaited.end();
  batch_work_ = batch_work_at_pace_of(awaited);
}

void Throttle::drain(FunctionRef<void()> wait) {
  std::unique_lock lock(mutex_);
  const Batch awaited = std::exchange(previous_, {});
  open_ = {};
  lock.unlock();
  wait();
  // Otherwise a run of under two batches would never show how fast the device is.
  if (awaited.end) batch_work_ = std::max(batch_work_.load(), batch_work_at_pace_of(awaited));
}

}  // namespace turnout::gpu
