#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace turnout {

/// The cores that this process may use, by its affinity and its cgroup's quota.
int usable_cores();

/// The size of one core's L2 cache, or a guess where the system does not say.
int64_t level2_cache_bytes();

/// The tightest CPU quota, in cores rounded up, of the cgroups in `membership` (as /proc/self/cgroup) and their
/// ancestors under `root`.
std::optional<int> cgroup_quota(const std::filesystem::path& membership, const std::filesystem::path& root);

}  // namespace turnout
