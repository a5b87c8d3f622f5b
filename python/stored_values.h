#pragma once

#include <nanobind/nanobind.h>

namespace turnout::python {

/// The class behind OrtValue.
void bind_stored_values(nanobind::module_& module);

}  // namespace turnout::python
