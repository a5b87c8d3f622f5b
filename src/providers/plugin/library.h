#pragma once

#include <string>
#include <vector>

#include "turnout/devices.h"
#include "turnout/provider.h"

namespace turnout::plugin {

/// Loads the library into this process, and checks its table. Throws ProviderError, with a clause that says why not.
const TurnoutProvider& open_library(const std::string& path);

std::string text_of(const TurnoutText& text);

/// All that is known of a plugin without loading it here.
struct Description {
  /// Empty unless the library is refused.
  std::string refusal;
  std::string name;
  std::vector<std::string> options;
  std::vector<std::string> conflicts;
  ProviderStatus status;
};

/// Loads and probes it, so this is for the worker.
Description describe_library(const std::string& path);

}  // namespace turnout::plugin
