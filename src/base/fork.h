#pragma once

#include <mutex>

namespace turnout {

/// Grows by one in the child of each fork().
int fork_generation();

/// A mutex that a forked child never inherits locked: fork() waits for it. So while one is held, no other may be
/// locked, created or destroyed, and nothing slow may be done.
class LeafMutex {
 public:
  LeafMutex();
  LeafMutex(const LeafMutex&) = delete;
  LeafMutex& operator=(const LeafMutex&) = delete;
  ~LeafMutex();

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace turnout
