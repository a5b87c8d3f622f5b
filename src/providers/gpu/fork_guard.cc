#include "providers/gpu/fork_guard.h"

#include <atomic>

#include "base/os/fork.h"
#include "turnout/error.h"

namespace turnout::gpu {
namespace {

/// That of the first process to touch a driver.
std::atomic<int> first_generation = -1;

}  // namespace

void watch_for_forks() {
  int none = -1;
  first_generation.compare_exchange_strong(none, fork_generation());
}

bool is_forked() {
  const int first = first_generation.load(std::memory_order_relaxed);
  return first >= 0 && first != fork_generation();
}

void require_not_forked() {
  if (!is_forked()) return;
  throw ProviderError(ProviderCause::Unavailable,
                      "this process was forked from one that had used a GPU driver, which cannot work in the child. "
                      "Start it afresh (in Python, with multiprocessing's 'spawn'), or fork before the first session");
}

}  // namespace turnout::gpu
