#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace turnout::python {

namespace nb = nanobind;

// A model's strings are arbitrary bytes. Those that are not UTF-8 cross as lone surrogates, as in file names, so that
// they survive a round trip.
nb::str to_str(std::string_view text);
/// Throws TypeError unless `text` is a str.
std::string from_str(nb::handle text);

/// A getter for a member that holds such text.
template <typename Owner>
auto text_of(std::string Owner::*member) {
  return [member](const Owner& owner) { return to_str(owner.*member); };
}

/// The name of an object's class, for messages.
std::string class_name(nb::handle object);

/// Takes over a new reference from the C API, which returns null when it raises.
nb::object steal_or_raise(PyObject* object);

}  // namespace turnout::python
