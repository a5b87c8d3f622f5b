#pragma once

#include <nanobind/nanobind.h>

#include "turnout/error.h"

namespace turnout::python {

/// The placement's classes, and devices() with its own.
void bind_placement(nanobind::module_& module);

const char* cause_name(ProviderCause cause);

}  // namespace turnout::python
