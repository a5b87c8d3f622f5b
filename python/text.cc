#include "text.h"

namespace turnout::python {

nb::str to_str(std::string_view text) {
  const auto size = static_cast<Py_ssize_t>(text.size());
  return nb::borrow<nb::str>(steal_or_raise(PyUnicode_DecodeUTF8(text.data(), size, "surrogateescape")));
}

std::string from_str(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) throw nb::type_error(("expected a str, got " + class_name(text)).c_str());
  Py_ssize_t size = 0;
  if (const char* cached = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {cached, static_cast<size_t>(size)};
  PyErr_Clear();
  const nb::bytes bytes(steal_or_raise(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

std::string class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

nb::object steal_or_raise(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

}  // namespace turnout::python
