#pragma once

#include <nanobind/nanobind.h>

#include "gil.h"
#include "turnout/error.h"
#include "turnout/options.h"

namespace turnout::python {

/// RunOptions::should_stop. On the main thread it now and then lets Python's signal handlers run.
bool a_handler_has_raised();
void postpone_signals();

/// Calls `run` with options that Ctrl-C reaches, and without the GIL.
template <typename Run>
auto interruptibly(const RunOptions* given, const Run& run) {
  static const RunOptions fallback = {.should_stop = a_handler_has_raised};
  postpone_signals();
  try {
    const WithoutGil unlocked;
    return run(given != nullptr ? given : &fallback);
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
    throw;
  }
}

}  // namespace turnout::python
