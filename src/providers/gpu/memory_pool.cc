#include "providers/gpu/memory_pool.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/units.h"
#include "providers/gpu/fork_guard.h"

namespace turnout::gpu {
namespace {

constexpr int64_t kGranule = 64;
// With ever new shapes the pool would otherwise fill the device with blocks that fit nothing.
constexpr size_t kIdleAllowance = size_t{64} << 20;

}  // namespace

MemoryPool::~MemoryPool() {
  if (!is_forked()) release_idle();
}

MemoryPool::Block MemoryPool::take(size_t bytes) {
  require_not_forked();
  bytes = round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), kGranule);
  const std::lock_guard lock(mutex_);
  Block block = {nullptr, bytes};
  if (const auto fit = idle_.lower_bound({bytes, nullptr}); fit != idle_.end() && fit->first <= bytes + bytes / 4) {
    block = {fit->second, fit->first};
    idle_bytes_ -= block.bytes;
    idle_.erase(fit);
  } else {
    block.memory = allocate(bytes);
  }
  used_bytes_ += block.bytes;
  taken_bytes_ += block.bytes;
  return block;
}

Memory MemoryPool::allocate(size_t bytes) {
  const size_t room = budget_ - used_bytes_;
  if (bytes > room) {
    throw ProviderError(ProviderCause::OutOfMemory,
                        fmt::format("the device is out of memory: {} more are needed, and {} of the {} that this "
                                    "session may take (gpu_mem_limit) are in use",
                                    format_bytes(bytes), format_bytes(used_bytes_), format_bytes(budget_)));
  }
  if (idle_bytes_ > std::min(room - bytes, std::max(used_bytes_, kIdleAllowance))) release_idle();
  try {
    return driver_.allocate(bytes);
  } catch (const ProviderError& error) {
    if (error.cause() != ProviderCause::OutOfMemory) throw;
  }
  release_idle();
  driver_.drain();
  return driver_.allocate(bytes);
}

void MemoryPool::give_back(Block block) {
  if (is_forked()) return;
  const std::lock_guard lock(mutex_);
  idle_.emplace(block.bytes, block.memory);
  idle_bytes_ += block.bytes;
  used_bytes_ -= block.bytes;
}

void MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  release_idle();
}

void MemoryPool::end_run() {
  const std::lock_guard lock(mutex_);
  const size_t allowed = std::max(kIdleAllowance, retention_.after_run(std::exchange(taken_bytes_, 0)));
  while (idle_bytes_ > allowed) {
    const auto [bytes, memory] = idle_.extract(std::prev(idle_.end())).value();
    driver_.release(memory);
    idle_bytes_ -= bytes;
  }
}

void MemoryPool::release_idle() {
  for (const auto& [bytes, memory] : idle_) driver_.release(memory);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace turnout::gpu
