#pragma once

#include <nanobind/nanobind.h>

namespace turnout::python {

/// Adds Session, its options and its descriptions to the module.
void bind_session(nanobind::module_& module);

}  // namespace turnout::python
