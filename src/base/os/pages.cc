#include "base/os/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace turnout {

void* map_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

void unmap_pages(void* start, size_t bytes) { munmap(start, bytes); }

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool is_write_protected(void* address) {
  // MADV_POPULATE_READ and MADV_POPULATE_WRITE. Both fail on a kernel before 5.14, and on a driver's memory.
  constexpr int kPopulateRead = 22;
  constexpr int kPopulateWrite = 23;
  void* page = static_cast<std::byte*>(address) - reinterpret_cast<uintptr_t>(address) % getpagesize();
  return madvise(page, 1, kPopulateWrite) != 0 && madvise(page, 1, kPopulateRead) == 0;
}

}  // namespace turnout
