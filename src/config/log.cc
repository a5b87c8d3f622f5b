#include "config/log.h"

#include <fmt/core.h>

#include <cstdio>

namespace turnout {

void log(const SessionOptions& options, const LogMessage& message) {
  if (message.level < options.log_level) return;
  if (options.log) return options.log(message);
  std::fputs(fmt::format("turnout: {}\n", message.text).c_str(), stderr);
}

}  // namespace turnout
