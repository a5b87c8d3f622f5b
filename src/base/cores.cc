#include "base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/cgroups.h"

namespace turnout {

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
  return std::max(1, static_cast<int>(std::min<int64_t>(cores, Cgroups().cpu_quota().value_or(cores))));
}

}  // namespace turnout
