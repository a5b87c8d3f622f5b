#pragma once

#include <vector>

#include "providers/builtin.h"

namespace turnout {

/// The built-in providers, with the registered plugins in front of the CPU. Entries live as long as the process.
std::vector<const ProviderEntry*> all_providers();

bool answers_to(const ProviderEntry& entry, const std::string& lower_name);

/// The worker's side: a built-in provider by its full name, or the plugin that the settings name.
std::unique_ptr<Provider> create_here(const std::string& name, const ProviderSettings& settings);

}  // namespace turnout
