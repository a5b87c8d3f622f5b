#include "session/log.h"

#include <fmt/core.h>

#include <cstdio>

namespace turnout {

void log(const SessionOptions& options, LogLevel level, std::string_view message) {
  if (level < options.log_level) return;
  if (options.log) return options.log(level, message);
  std::fputs(fmt::format("turnout: {}\n", message).c_str(), stderr);
}

}  // namespace turnout
