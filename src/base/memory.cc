#include "base/memory.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/os/pages.h"

namespace turnout {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLargestAllocation = size_t{1} << 62;
// What a tensor costs besides its elements, which is all that counts where a Loop piles up scalars.
constexpr size_t kBookkeeping = 384;

[[noreturn]] void out_of_memory(size_t bytes) {
  refund_memory(bytes);
  fail(ErrorCode::Fail, "out of memory: cannot allocate {} bytes", bytes);
}

size_t align_up(size_t size, size_t alignment) { return (size + alignment - 1) / alignment * alignment; }

std::shared_ptr<void> align_within(const std::shared_ptr<void>& block, size_t alignment) {
  const auto address = reinterpret_cast<uintptr_t>(block.get());
  return {block, static_cast<std::byte*>(block.get()) + (align_up(address, alignment) - address)};
}

/// malloc keeps freed blocks of up to 32 MB in its heap, for good if a live one lies above them. So it is told to give
/// them back whenever ours have fallen far below their peak.
class HeapWatch {
 public:
  void note_allocation(size_t bytes) {
    if (!counts(bytes)) return;
    const size_t held = held_ += bytes;
    if (held > peak_) peak_ = held;
  }

  void note_release(size_t bytes) {
    if (!counts(bytes)) return;
    const size_t held = held_ -= bytes;
    if (held + kLargestInHeap > peak_) return;
    peak_ = held;
    trim_heap();
  }

 private:
  static constexpr size_t kLargestInHeap = size_t{32} << 20;

  static bool counts(size_t bytes) { return bytes >= (size_t{16} << 10) && bytes <= kLargestInHeap; }

  std::atomic<size_t> held_ = 0;
  std::atomic<size_t> peak_ = 0;
};

HeapWatch heap_watch;

thread_local std::shared_ptr<void> scratch_memory;
thread_local size_t scratch_floats = 0;

}  // namespace

std::shared_ptr<void> allocate_aligned(size_t bytes) {
  const size_t cost = std::min(bytes, kLargestAllocation) + kBookkeeping;
  charge_memory(cost);
#ifdef TURNOUT_EXACT_ALLOCATIONS
  // Slack would hide a small overrun from AddressSanitizer.
  void* block = nullptr;
  if (posix_memalign(&block, kAlignment, bytes) != 0) block = nullptr;
#else
  // Aligned by hand because memalign bypasses malloc's per-thread cache, and fragments its heap.
  void* block = std::malloc(bytes + kAlignment);
#endif
  if (block == nullptr) out_of_memory(cost);
  heap_watch.note_allocation(cost);
  const auto release = [cost](void* start) {
    std::free(start);
    refund_memory(cost);
    heap_watch.note_release(cost);
  };
  return align_within(std::shared_ptr<void>(block, release), kAlignment);
}

std::shared_ptr<void> allocate_long_lived(size_t bytes) {
  if (bytes < kHugePage / 2) return allocate_aligned(bytes);
  charge_memory(bytes);
  const size_t mapped = align_up(bytes, kHugePage) + kHugePage;
  void* block = map_pages(mapped);
  if (block == nullptr) out_of_memory(bytes);
  const auto release = [mapped, bytes](void* start) {
    unmap_pages(start, mapped);
    refund_memory(bytes);
  };
  return align_within(std::shared_ptr<void>(block, release), kHugePage);
}

std::shared_ptr<void> WeightPool::allocate(size_t bytes) {
  bytes = align_up(bytes, kAlignment);
  if (block_ == nullptr || bytes > block_size_ - used_) {
    // Blocks double, so a small model stays small and a large one wastes at most a huge page in thirty-two.
    block_size_ = std::max(bytes, std::clamp(2 * block_size_, kHugePage / 16, 32 * kHugePage));
    block_ = allocate_long_lived(block_size_);
    used_ = taken_ = 0;
  }
  void* start = static_cast<std::byte*>(block_.get()) + used_;
  used_ += bytes;
  return {block_, start};
}

std::vector<std::byte*> WeightPool::take_fresh_pages(size_t count) {
  std::vector<std::byte*> pages;
  for (; taken_ < block_size_ && (taken_ < used_ || pages.size() % count != 0); taken_ += kHugePage)
    pages.push_back(static_cast<std::byte*>(block_.get()) + taken_);
  return pages;
}

float* thread_scratch(size_t floats) {
  if (floats > scratch_floats) {
    scratch_memory = allocate_long_lived(floats * sizeof(float));
    scratch_floats = floats;
  }
  return static_cast<float*>(scratch_memory.get());
}

void trim_thread_scratch() {
  if (scratch_floats * sizeof(float) <= 4 * kHugePage) return;
  scratch_memory = nullptr;
  scratch_floats = 0;
}

}  // namespace turnout
