#pragma once

#include <string>

#include "providers/catalog.h"

namespace turnout {

/// By its short or its full name, in any letter case. Throws InvalidArgument, with the nearest name, for another.
const ProviderEntry& find_provider(const std::string& name);

/// The probe's answer, unless the provider has been disabled; then it is not probed.
ProviderStatus status_of(const ProviderEntry& entry);

}  // namespace turnout
