#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/memory.h"
#include "base/os/fork.h"
#include "base/process_wide.h"

namespace turnout {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the serial steps between a model's jobs, and than the gap between two calls from Python.
constexpr auto kSpinTime = std::chrono::microseconds(500);
// Handing work to another core and fetching its results back costs a few microseconds.
constexpr double kMinTaskCost = 4000;
constexpr int64_t kTasksPerThread = 8;

/// Differs from every ancestor's, so a child knows that the threads that it inherited are gone.
uint64_t this_process() { return fork_generation() + 1; }

/// Polls for kSpinTime at most. It yields now and then, in case the thread that it waits for needs this core.
bool spin_until(FunctionRef<bool()> ready) {
  std::optional<Clock::time_point> deadline;
  while (true) {
    for (int i = 0; i < 512; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    if (!deadline) deadline = Clock::now() + kSpinTime;
    if (Clock::now() > *deadline) return false;
    std::this_thread::yield();
  }
}

/// Lets threads wait for a condition on atomics, without a system call on either side while the wait is short.
class Signal {
 public:
  void wait(FunctionRef<bool()> ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

/// The tasks that remain of one thread's share. Its owner takes from the front, and the others from the back.
class alignas(128) Share {
 public:
  void assign(uint64_t begin, uint64_t end) { range_.store(begin << 32 | end, std::memory_order_release); }

  std::optional<int64_t> take(bool from_front) {
    uint64_t range = range_.load(std::memory_order_relaxed);
    while (true) {
      const uint64_t begin = range >> 32;
      const uint64_t end = range & 0xFFFFFFFF;
      if (begin == end) return std::nullopt;
      const uint64_t rest = from_front ? range + (uint64_t{1} << 32) : range - 1;
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
        return from_front ? begin : end - 1;
      }
    }
  }

 private:
  std::atomic<uint64_t> range_ = 0;
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int threads) : shares_(threads) {
    try {
      for (int index = 1; index < threads; ++index) threads_.emplace_back([this, index] { serve(index); });
    } catch (const std::system_error&) {
      // The system has no more threads to give. Those that started take the others' shares.
    }
  }

  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    stopping_ = true;
    ++job_number_;
    job_posted_.notify();
    for (std::thread& thread : threads_) thread.join();
  }

  std::exception_ptr run(int64_t count, FunctionRef<void(int64_t)> task) {
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    const auto threads = static_cast<int64_t>(shares_.size());
    const auto start_of = [&](int64_t share) { return (count * share + threads - 1) / threads; };
    for (int64_t share = 0; share < threads; ++share) shares_[share].assign(start_of(share), start_of(share + 1));
    ++job_number_;
    job_posted_.notify();
    work(0);
    job_done_.wait([this] { return unfinished_ == 0; });
    return std::exchange(error_, nullptr);
  }

 private:
  void serve(size_t index) {
    uint64_t seen = 0;
    while (true) {
      job_posted_.wait([&] { return job_number_ != seen; });
      seen = job_number_;
      if (stopping_) return;
      work(index);
      trim_thread_scratch();
    }
  }

  // A thread reads task_ only while it holds a task, and the job cannot end until it reports that task. So one that
  // arrives late finds nothing, or joins the next job, and nobody has to wait for it.
  void work(size_t index) {
    int64_t finished = 0;
    for (size_t step = 0; step < shares_.size(); ++step) {
      Share& share = shares_[(index + step) % shares_.size()];
      for (; const std::optional<int64_t> task = share.take(step == 0); ++finished) {
        try {
          (*task_)(*task);
        } catch (...) {
          const std::lock_guard lock(error_mutex_);
          error_ = std::current_exception();
        }
      }
    }
    if (finished != 0 && unfinished_.fetch_sub(finished) == finished) job_done_.notify();
  }

  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  alignas(128) std::atomic<uint64_t> job_number_ = 0;
  const FunctionRef<void(int64_t)>* task_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(128) std::atomic<int64_t> unfinished_ = 0;
  alignas(128) Signal job_posted_;
  Signal job_done_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

ThreadPool::~ThreadPool() {
  // Another process's threads cannot be joined.
  if (workers_process_ != this_process()) std::ignore = workers_.release();
}

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads) {
  struct Pools {
    LeafMutex mutex;
    std::map<int, std::weak_ptr<ThreadPool>> by_size;
  };
  Pools& pools = process_wide<Pools>();
  const std::lock_guard lock(pools.mutex);
  std::shared_ptr<ThreadPool> pool = pools.by_size[threads].lock();
  if (pool == nullptr) pools.by_size[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

ThreadPool::Workers* ThreadPool::acquire_workers() {
  const uint64_t process = this_process();
  if (holder_.exchange(process, std::memory_order_acquire) == process) return nullptr;
  if (workers_process_ != process) {
    std::ignore = workers_.release();
    workers_ = std::make_unique<Workers>(threads_);
    workers_process_ = process;
  }
  return workers_.get();
}

void ThreadPool::run(int64_t count, FunctionRef<void(int64_t)> task) {
  const bool can_share = threads_ > 1 && count > 1 && count <= std::numeric_limits<int32_t>::max();
  Workers* workers = can_share ? acquire_workers() : nullptr;
  if (workers == nullptr) {
    for (int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  const std::exception_ptr error = workers->run(count, task);
  holder_.store(0, std::memory_order_release);
  if (error) std::rethrow_exception(error);
}

void ThreadPool::run_ranges(int64_t count, double item_cost, FunctionRef<void(int64_t, int64_t)> range) {
  const double worthwhile = static_cast<double>(count) * item_cost / kMinTaskCost;
  const int64_t most = std::min(count, threads_ == 1 ? 1 : threads_ * kTasksPerThread);
  int64_t tasks = worthwhile < static_cast<double>(most) ? static_cast<int64_t>(worthwhile) : most;
  if (tasks > threads_) tasks -= tasks % threads_;
  if (tasks <= 1) {
    if (count > 0) range(0, count);
    return;
  }
  run(tasks, [&](int64_t task) { range(count * task / tasks, count * (task + 1) / tasks); });
}

}  // namespace turnout
