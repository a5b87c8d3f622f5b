#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace turnout {

/// Runs numbered tasks on the calling thread and on `threads - 1` workers, which start at first use, and again after
/// fork. Workers spin briefly between jobs and then sleep, so an idle pool uses no CPU.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The process's pool of that size. Sessions share it, so that one's spinning workers do not hold up the next.
  static std::shared_ptr<ThreadPool> shared(int threads);

  int threads() const { return threads_; }

  /// Calls `task` for each index below `count`, and returns when all are done, or rethrows what one threw. Each thread
  /// starts on a contiguous share, so neighbouring tasks mostly share a cache. While the workers serve another caller,
  /// this one works alone.
  void run(int64_t count, FunctionRef<void(int64_t index)> task);

  /// Splits `count` items into ranges that are each worth a task. `item_cost` is in nanoseconds, roughly.
  void run_ranges(int64_t count, double item_cost, FunctionRef<void(int64_t begin, int64_t end)> range);

 private:
  class Workers;
  Workers* acquire_workers();

  const int threads_;
  /// The process that is using the workers, counted in forks; 0 while none is.
  std::atomic<uint64_t> holder_ = 0;
  uint64_t workers_process_ = 0;
  std::unique_ptr<Workers> workers_;
};

}  // namespace turnout
