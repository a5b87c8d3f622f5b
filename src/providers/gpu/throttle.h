#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "providers/gpu/driver.h"

namespace turnout::gpu {

/// Nothing can be taken out of a device's queue, so a run can only be ended if the host stays near the device. This
/// cuts the work into batches of some hundredths of a second, and after queueing one waits for the one before. So the
/// device never runs dry, and a run of less than two batches never waits. Any thread may call.
class Throttle {
 public:
  /// As Device::throttle.
  void add(Driver& driver, double work);
  /// Runs `wait`, which waits for all that is queued.
  void drain(FunctionRef<void()> wait);

  double batch_work() const { return batch_work_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Batch {
    double work = 0;
    Clock::time_point begun;
    Fence end;
  };

  /// What a slow device does in that time. A fast one has shown its speed after two batches.
  static constexpr double kMinBatchWork = 1 << 27;

  static double batch_work_at_pace_of(const Batch& finished);

  std::atomic<double> batch_work_ = kMinBatchWork;
  std::mutex mutex_;
  Batch open_;
  Batch previous_;
};

}  // namespace turnout::gpu
