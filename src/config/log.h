#pragma once

#include "turnout/options.h"

namespace turnout {

/// Sends the message where the options say, if its level is high enough.
void log(const SessionOptions& options, const LogMessage& message);

}  // namespace turnout
