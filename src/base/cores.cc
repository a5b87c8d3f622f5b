#include "base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace turnout {
namespace {

std::optional<int> quota_of(const std::filesystem::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  // Version 2 writes "max" for no limit, and version 1 writes -1.
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), CPU_SETSIZE));
}

}  // namespace

std::optional<int> cgroup_quota(const std::filesystem::path& membership, const std::filesystem::path& root) {
  std::optional<int> tightest;
  std::ifstream lines(membership);
  // Each line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = quota_of(root / controllers / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int64_t level2_cache_bytes() {
  constexpr int64_t kUsual = 512 * 1024;
#ifdef _SC_LEVEL2_CACHE_SIZE
  // A larger one is shared between cores.
  static const int64_t reported = std::min<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 4 * kUsual);
  if (reported >= kUsual / 2) return reported;
#endif
  return kUsual;
}

int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores)));
}

}  // namespace turnout
