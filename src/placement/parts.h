#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "graph/origin.h"
#include "placement/assignment.h"
#include "turnout/placement.h"

namespace turnout {

/// Placement tells nodes apart by their origins, which the parts of one node of the file share. So each part but the
/// first gets a row of its own, after the file's.
std::vector<Origin> number_parts(const Graph& graph, std::vector<Origin> origins);

/// For each node of the file that computes, the part that speaks for it: the heaviest of those that the first usable
/// provider refused, so that no fallback is hidden; or else the heaviest of all.
std::vector<const Decision*> leading_parts(const Assignment& assignment, std::span<const Origin> origins);

/// The position of the first provider that can be used.
int first_usable(Candidates candidates);

/// The row of the node that this one is part of, or its own.
int whole_row(std::span<const Origin> origins, int row);

/// Folds the parts' rows into their nodes'. A node is shown as its leading part, with the work of all.
void merge_parts(Placement& report, const Assignment& assignment, std::span<const Origin> origins);

}  // namespace turnout
