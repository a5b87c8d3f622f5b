#include "providers/gpu/fork_guard.h"

#include <pthread.h>

#include <atomic>

#include "turnout/error.h"

namespace turnout::gpu {
namespace {

std::atomic<bool> is_watching = false;
std::atomic<bool> has_forked = false;

}  // namespace

void watch_for_forks() {
  if (!is_watching.exchange(true)) pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
}

bool is_forked() { return has_forked.load(std::memory_order_relaxed); }

void require_not_forked() {
  if (!is_forked()) return;
  throw ProviderError(ProviderCause::Unavailable,
                      "this process was forked from one that had used a GPU driver, which cannot work in the child. "
                      "Start it afresh (in Python, with multiprocessing's 'spawn'), or fork before the first session");
}

}  // namespace turnout::gpu
