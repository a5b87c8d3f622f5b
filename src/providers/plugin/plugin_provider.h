#pragma once

#include <memory>

#include "providers/provider.h"
#include "turnout/provider.h"

namespace turnout::plugin {

/// Loads `settings.library` into this process.
std::unique_ptr<Provider> create_provider(const ProviderSettings& settings);

/// The table must outlive the provider.
std::unique_ptr<Provider> adopt_provider(const TurnoutProvider& table, const ProviderSettings& settings);

}  // namespace turnout::plugin
