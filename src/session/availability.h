#pragma once

#include <string>

#include "providers/builtin.h"

namespace turnout {

/// The name that stands for the best provider with a real GPU.
inline constexpr std::string_view kAnyGpu = "gpu";

/// By its short or its full name, in any letter case. Throws InvalidArgument, with the nearest name, for another.
const ProviderEntry& find_provider(const std::string& name);

/// The probe's answer, unless the provider has been disabled; then it is not probed.
ProviderStatus status_of(const ProviderEntry& entry);

}  // namespace turnout
