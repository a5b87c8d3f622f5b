#pragma once

#include <nanobind/nanobind.h>

namespace turnout::python {

/// The placement's classes, and devices() with its own.
void bind_placement(nanobind::module_& module);

}  // namespace turnout::python
