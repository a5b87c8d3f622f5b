#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout::python {

namespace nb = nanobind;

/// The inputs of one run, and the arrays whose memory they borrow. Make and destroy it with the GIL held.
class Feed {
 public:
  /// `mapping` goes from names to arrays, lists, scalars or None. Names, types and shapes are the session's to check.
  Feed(const Session& session, nb::handle mapping);

  const std::vector<Input>& inputs() const { return inputs_; }

 private:
  Value convert(const Session& session, const std::string& name, nb::handle object);
  Value convert_element(const ValueInfo& info, nb::handle object);
  Tensor convert_tensor(const ValueInfo& info, nb::handle object);

  std::vector<nb::object> arrays_;
  std::vector<Input> inputs_;
};

/// The value on the host. It waits for a device without the GIL.
Value fetched(const StoredValue& stored);

/// Tensors become arrays, sequences lists and empty optionals None.
nb::list to_list(std::vector<Value> values);

}  // namespace turnout::python
