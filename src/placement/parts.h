#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/origin.h"
#include "turnout/placement.h"

namespace turnout {

/// Placement tells nodes apart by their origins, which the parts of one node of the file share. So each part but the
/// first gets a row of its own, after the file's.
std::vector<Origin> number_parts(const Graph& graph, std::vector<Origin> origins);

/// Folds those rows into their nodes'. A node is shown where its heaviest part runs, with the work of all.
void merge_parts(Placement& report, std::span<const Origin> origins);

}  // namespace turnout
