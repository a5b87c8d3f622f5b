#pragma once

#include "graph/origin.h"
#include "placement/assignment.h"
#include "turnout/placement.h"

namespace turnout {

/// The assignment in the terms of the model's file.
Placement make_report(const Assignment& assignment, std::span<const Origin> origins);

const char* role_name(NodeRole role);

/// The entry of the report's list that a compute node runs on.
size_t provider_index(const Placement& placement, const PlacedNode& node);

}  // namespace turnout
