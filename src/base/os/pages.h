#pragma once

#include <cstddef>

namespace turnout {

/// Zeroed memory straight from the system, on huge pages where it has them; null if there is none.
void* map_pages(size_t bytes);
void unmap_pages(void* start, size_t bytes);

/// Tells malloc to give the system what it holds free.
void trim_heap();

/// Whether the system says that the page at `address` can be read but not written. It may prepare it for a write.
bool is_write_protected(void* address);

}  // namespace turnout
