#pragma once

#include <string>

#include "base/error.h"

namespace turnout {

inline bool is_on(const std::string& name, const std::string& value) {
  if (value == "1" || value == "true" || value == "True") return true;
  require(value == "0" || value == "false" || value == "False", ErrorCode::InvalidArgument,
          "the option '{}' must be 0 or 1, but is '{}'", name, value);
  return false;
}

}  // namespace turnout
