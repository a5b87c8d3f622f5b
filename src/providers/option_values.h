#pragma once

#include <charconv>
#include <string>

#include "base/error.h"

namespace turnout {

inline bool is_on(const std::string& name, const std::string& value) {
  if (value == "1" || value == "true" || value == "True") return true;
  require(value == "0" || value == "false" || value == "False", ErrorCode::InvalidArgument,
          "the option '{}' must be 0 or 1, but is '{}'", name, value);
  return false;
}

inline int positive_count(const std::string& name, const std::string& value) {
  int count = 0;
  const char* end = value.data() + value.size();
  require(std::from_chars(value.data(), end, count).ptr == end && count > 0, ErrorCode::InvalidArgument,
          "the option '{}' must be a whole number above 0, but is '{}'", name, value);
  return count;
}

}  // namespace turnout
