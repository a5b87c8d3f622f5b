#pragma once

#include <re2/re2.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace turnout {

/// The result takes the longest of the matches that begin at one place, and threads may share it.
inline std::unique_ptr<const RE2> compile_regex(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_longest_match(true);
  auto regex = std::make_unique<const RE2>(pattern, options);
  require(regex->ok(), ErrorCode::InvalidGraph, "the pattern '{}' is invalid: {}", pattern, regex->error());
  return regex;
}

}  // namespace turnout
