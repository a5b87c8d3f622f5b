#pragma once

#include <fmt/core.h>

#include "turnout/error.h"

namespace turnout {

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view message, fmt::format_args args);

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> message, const Args&... args) {
  throw_error(code, message, fmt::make_format_args(args...));
}

/// The arguments are evaluated even when the condition holds: use `if` and fail() where one is costly to build.
template <typename... Args>
void require(bool condition, ErrorCode code, fmt::format_string<const Args&...> message, const Args&... args) {
  if (!condition) [[unlikely]] {
    throw_error(code, message, fmt::make_format_args(args...));
  }
}

}  // namespace turnout
