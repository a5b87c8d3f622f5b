#pragma once

#include <string>
#include <vector>

#include "turnout/options.h"

namespace turnout {

/// The full name, or "gpu". Throws InvalidArgument for an unknown one.
std::string canonical_name(const std::string& name);

/// The options' table, or else the process's, in canonical names.
Substitutes effective_substitutes(const SessionOptions& options);

/// All that may take the provider's place, in the order in which to try them: each is followed by its own.
std::vector<std::string> substitutes_of(const std::string& name, const Substitutes& table);

}  // namespace turnout
