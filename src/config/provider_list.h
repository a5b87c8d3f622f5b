#pragma once

#include <vector>

#include "placement/candidate.h"

namespace turnout {

bool names_the_cpu(const ProviderChoice& choice);

/// Probes the listed providers, and no others, and creates those that are usable. One that is not usable gives way to
/// its substitute. Of two equal entries the first wins. `assumed` is as in Assumptions. Throws InvalidArgument for an
/// unknown name or a wrong option.
std::vector<Candidate> resolve_providers(const std::vector<ProviderChoice>& choices, const SessionOptions& options,
                                         const std::vector<std::string>& assumed = {});

}  // namespace turnout
