#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace turnout {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();

/// The size of one core's L2 cache, or a guess where the system does not say.
int64_t level2_cache_bytes();

int64_t physical_memory();

/// The bytes that this process may use: the least of the machine's memory and swap, its cgroup's limit, and `ulimit
/// -m`.
size_t memory_limit();

struct ProcessorName {
  std::string model = "CPU";
  std::string vendor;
};
ProcessorName processor_name();

}  // namespace turnout
