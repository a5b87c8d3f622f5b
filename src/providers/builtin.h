#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "providers/provider.h"

namespace turnout {

struct ProviderEntry {
  std::string_view short_name;
  std::string_view full_name;
  /// Null for a provider that programs ask for, but that this release lacks.
  std::unique_ptr<Provider> (*create)();
};

/// Every provider that has a name, best first. No other shared code names one.
std::span<const ProviderEntry> known_providers();

}  // namespace turnout
