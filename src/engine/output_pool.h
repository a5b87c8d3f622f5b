#pragma once

#include <memory>
#include <vector>

#include "base/os/fork.h"
#include "base/retention.h"

namespace turnout {

/// Keeps the memory of large results that their holders have dropped, for the next run's. The system's allocator would
/// give it back, and fresh pages cost several times as much as the copy that fills them.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
 public:
  /// Below this the allocator keeps memory by itself.
  static constexpr size_t kMinBytes = 32 * 1024;

  /// The memory may outlive this, and be dropped on any thread.
  std::shared_ptr<void> allocate(size_t bytes);
  /// Until the next one ends, no more is kept than half as much again as this run held at once, nor than
  /// its Retention allows.
  void end_run();

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t capacity;
  };

  Block take(size_t bytes);
  void count(size_t bytes);
  void keep(Block block);
  /// Returns the oldest blocks that do not fit, to be freed outside the lock.
  std::vector<Block> trim();

  LeafMutex mutex_;
  Retention retention_;
  std::vector<Block> kept_;
  size_t kept_bytes_ = 0;
  size_t most_bytes_ = 0;
  size_t run_bytes_ = 0;
  size_t peak_bytes_ = 0;
};

}  // namespace turnout
