#include "interrupts.h"

#include <unistd.h>

#include <ctime>

namespace turnout::python {
namespace {

// Taking the GIL may cost another thread's time slice, so a short run never does.
constexpr int64_t kMillisecondsBetweenLooks = 50;
thread_local int64_t next_look = 0;

/// The coarse clock costs a few nanoseconds.
int64_t milliseconds() {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

}  // namespace

void postpone_signals() { next_look = milliseconds() + kMillisecondsBetweenLooks; }

bool a_handler_has_raised() {
  if (milliseconds() < next_look) return false;
  postpone_signals();
  if (gettid() != getpid()) return false;
  const nanobind::gil_scoped_acquire locked;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

}  // namespace turnout::python
