#pragma once

#include <atomic>

namespace turnout {

/// Marks work that is rightly slow, such as compiling a kernel. In a worker it stops the clock of `timeout_ms`.
class SlowStep {
 public:
  SlowStep() { ++*counter; }
  SlowStep(const SlowStep&) = delete;
  SlowStep& operator=(const SlowStep&) = delete;
  ~SlowStep() { --*counter; }

  /// Keeps the number of steps under way where another process can see it. Call it before there are threads.
  static void count_in(std::atomic<int>& shared) { counter = &shared; }

 private:
  static inline std::atomic<int> unwatched = 0;
  static inline std::atomic<int>* counter = &unwatched;
};

}  // namespace turnout
