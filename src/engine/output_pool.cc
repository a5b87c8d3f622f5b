#include "engine/output_pool.h"

#include <algorithm>
#include <utility>

#include "base/memory.h"

namespace turnout {

std::shared_ptr<void> OutputPool::allocate(size_t bytes) {
  Block block = take(bytes);
  if (block.memory == nullptr) {
    // An eighth to spare, so that a cache which grows at every step fits for many. Untouched pages cost nothing.
    block.capacity = bytes + bytes / 8;
    block.memory = allocate_aligned(block.capacity);
  }
  count(block.capacity);
  void* start = block.memory.get();
  return {start, [home = weak_from_this(), block = std::move(block)](void* /*start*/) mutable {
            if (const std::shared_ptr<OutputPool> output_pool = home.lock()) output_pool->keep(std::move(block));
          }};
}

void OutputPool::end_run() {
  std::vector<Block> surplus;
  const std::lock_guard lock(mutex_);
  const size_t peak = std::exchange(peak_bytes_, 0);
  most_bytes_ = std::min(peak * 3 / 2, retention_.after_run(peak));
  run_bytes_ = 0;
  surplus = trim();
}

OutputPool::Block OutputPool::take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  // The newest is the likeliest to be in the cache.
  const auto fits = [bytes](const Block& block) {
    return block.capacity >= bytes && block.capacity <= bytes + bytes / 2;
  };
  const auto found = std::find_if(kept_.rbegin(), kept_.rend(), fits);
  if (found == kept_.rend()) return {};
  Block block = std::move(*found);
  kept_.erase(std::prev(found.base()));
  kept_bytes_ -= block.capacity;
  return block;
}

void OutputPool::count(size_t bytes) {
  const std::lock_guard lock(mutex_);
  run_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, run_bytes_);
}

void OutputPool::keep(Block block) {
  std::vector<Block> surplus;
  const std::lock_guard lock(mutex_);
  run_bytes_ -= std::min(run_bytes_, block.capacity);
  kept_bytes_ += block.capacity;
  kept_.push_back(std::move(block));
  surplus = trim();
}

std::vector<OutputPool::Block> OutputPool::trim() {
  auto end = kept_.begin();
  for (; kept_bytes_ > most_bytes_; ++end) kept_bytes_ -= end->capacity;
  std::vector<Block> surplus(std::make_move_iterator(kept_.begin()), std::make_move_iterator(end));
  kept_.erase(kept_.begin(), end);
  return surplus;
}

}  // namespace turnout
