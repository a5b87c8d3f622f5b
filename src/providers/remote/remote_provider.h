#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "providers/provider.h"

namespace turnout::remote {

/// The provider with that full name, in a worker process of its own that starts at the first call. Its results are on
/// the host. A timeout of 0 is none.
std::unique_ptr<Provider> create_provider(std::string name, ProviderSettings settings,
                                          std::chrono::milliseconds timeout);

}  // namespace turnout::remote
