#pragma once

#include <string_view>

#include "turnout/options.h"

namespace turnout {

/// Sends the message where the options say, if its level is high enough.
void log(const SessionOptions& options, LogLevel level, std::string_view message);

}  // namespace turnout
