#pragma once

#include <functional>

#include "providers/provider.h"
#include "turnout/error.h"
#include "turnout/provider.h"

namespace turnout::testing {

using Factory = std::function<std::unique_ptr<Provider>(const ProviderSettings&)>;

/// Puts a C++ provider behind the C ABI. A table has no room for a context, so a library has one factory at a time.
TurnoutProvider export_provider(const char* name, const char* const* options, const char* const* conflicts,
                                Factory create);

/// It is told "claim", "compile" and "release_memory" beforehand, and "run" afterwards with the results. It may throw.
using Watcher = std::function<void(std::string_view step, std::vector<Value>* outputs)>;

std::unique_ptr<Provider> watched_cpu(Watcher watcher);

}  // namespace turnout::testing
