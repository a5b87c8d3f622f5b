#include "interrupts.h"

#include "base/os/process.h"

namespace turnout::python {
namespace {

// Taking the GIL may cost another thread's time slice, so a short run never does.
constexpr int64_t kMillisecondsBetweenLooks = 50;
thread_local int64_t next_look = 0;

}  // namespace

void postpone_signals() { next_look = coarse_milliseconds() + kMillisecondsBetweenLooks; }

bool a_handler_has_raised() {
  if (coarse_milliseconds() < next_look) return false;
  postpone_signals();
  if (!is_main_thread()) return false;
  const nanobind::gil_scoped_acquire locked;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

}  // namespace turnout::python
