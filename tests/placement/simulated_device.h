#pragma once

#include <functional>
#include <memory>

#include "placement/candidate.h"

namespace turnout::testing {

struct Traffic {
  int copies = 0;
  int64_t bytes = 0;
};

/// An accelerator that runs the reference implementations on memory that only it can address, and counts what crosses.
Candidate simulated_accelerator(int id, Traffic& traffic);

Candidate host_candidate();

/// Makes the candidate decline the nodes that `declines` is true for, beside those that it already does.
void restrict_claims(Candidate& candidate, std::function<bool(const Node&)> declines);

}  // namespace turnout::testing
