#pragma once

#include <cstdint>

namespace turnout {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();

/// The size of one core's L2 cache, or a guess where the system does not say.
int64_t level2_cache_bytes();

}  // namespace turnout
