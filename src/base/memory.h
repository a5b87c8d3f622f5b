#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace turnout {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// Uninitialised memory. Throws Error when there is none.
std::shared_ptr<void> allocate_aligned(size_t bytes);

/// For memory that lives long and is streamed through: large blocks come on huge pages, which spares TLB misses and
/// lets the hardware prefetcher run past 4 KB boundaries.
std::shared_ptr<void> allocate_long_lived(size_t bytes);

/// Hands out parts of large blocks, so that weights smaller than a huge page share one.
class WeightPool {
 public:
  std::shared_ptr<void> allocate(size_t bytes);
  /// The huge pages that the latest part is the first to reach, and enough after them to make a multiple of `count`.
  /// Nothing has been written to them.
  std::vector<std::byte*> take_fresh_pages(size_t count);

 private:
  std::shared_ptr<void> block_;
  size_t block_size_ = 0;
  size_t used_ = 0;
  size_t taken_ = 0;
};

/// Working memory of the calling thread, valid until that thread asks again.
float* thread_scratch(size_t floats);
/// Gives it back if it is large. Work that needs so much takes far longer than getting it again.
void trim_thread_scratch();

}  // namespace turnout
