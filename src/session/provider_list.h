#pragma once

#include <vector>

#include "placement/candidate.h"

namespace turnout {

/// Probes the listed providers, and no others, and creates those that are usable. Of two equal entries the first wins.
/// Throws InvalidArgument for an unknown name or a wrong option.
std::vector<Candidate> resolve_providers(const std::vector<ProviderChoice>& choices, const SessionOptions& options);

}  // namespace turnout
