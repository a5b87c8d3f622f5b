#pragma once

#include "ops/inference.h"

namespace turnout {

/// Infers every edge's facts from the inputs', folds constants, inlines the branches whose condition is known, and
/// removes what does nothing, in the regions too. The result has standard operators only.
/// Nodes that compute the same become one, unless they may be meant for different providers.
void simplify(Graph& graph, OnInvalidNode on_invalid, bool merges_duplicates = true,
              const KeepsWhole& keeps_whole = {});

/// Replaces each captured constant by a constant of the region, where it can be folded and packed.
void push_constants_into_regions(Graph& graph);

}  // namespace turnout
