#include "base/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/memory_budget.h"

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

}  // namespace

std::shared_ptr<void> allocate_aligned(size_t bytes) {
  const size_t cost = std::min(bytes, kLargestAllocation) + kBookkeeping;
  charge_memory(cost);
#ifdef TURNOUT_EXACT_ALLOCATIONS
  // Slack would hide a small overrun from AddressSanitizer.
  void* block = memalign(kAlignment, bytes);
#else
  // Aligned by hand because memalign bypasses malloc's per-thread cache, and fragments its heap.
  void* block = std::malloc(bytes + kAlignment);
#endif
  if (block == nullptr) out_of_memory(cost);
  const auto release = [cost](void* start) {
    std::free(start);
    refund_memory(cost);
  };
  return align_within(std::shared_ptr<void>(block, release), kAlignment);
}

std::shared_ptr<void> allocate_long_lived(size_t bytes) {
  if (bytes < kHugePage / 2) return allocate_aligned(bytes);
  charge_memory(bytes);
  const size_t mapped = align_up(bytes, kHugePage) + kHugePage;
  void* block = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
#ifdef MADV_HUGEPAGE
  madvise(block, mapped, MADV_HUGEPAGE);
#endif
  const auto release = [mapped, bytes](void* start) {
    munmap(start, mapped);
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
  thread_local std::shared_ptr<void> memory;
  thread_local size_t capacity = 0;
  if (floats > capacity) {
    memory = allocate_long_lived(floats * sizeof(float));
    capacity = floats;
  }
  return static_cast<float*>(memory.get());
}

}  // namespace turnout
