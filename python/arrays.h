#pragma once

// NumPy arrays to tensors and back. This uses NumPy's C API, which costs a fraction of the buffer protocol for each
// call and also carries strings and the types of ml_dtypes.

#include <nanobind/nanobind.h>

#include <optional>

#include "turnout/tensor.h"

namespace turnout::python {

namespace nb = nanobind;

/// Must precede every other call here.
void import_numpy();

bool is_array(nb::handle object);
bool is_writable(nb::handle array);
bool is_numpy_scalar(nb::handle object);

/// Converts nested lists or a scalar to an array of `type`. With Undefined, NumPy chooses the type.
nb::object make_array(nb::handle object, DataType type);

/// A view of the array's memory, valid while `array` lives; nothing if no DataType matches its dtype. An array that is
/// strided, misaligned or byte-swapped is first replaced by a copy that is not.
std::optional<Tensor> view_array(nb::object& array);

/// An array that takes over the tensor's memory.
nb::object to_array(Tensor tensor);

}  // namespace turnout::python
