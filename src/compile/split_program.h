#pragma once

#include <memory>

#include "placement/assignment.h"

namespace turnout {

/// Compiles each partition of nodes on its provider, and joins them in a program on the host that also makes the copies
/// and steers If and Loop. Its results stay where they were computed. `graph` is the one that was placed.
std::unique_ptr<Program> compile_placed(Graph& graph, const Assignment& assignment, const CompileOptions& options);

}  // namespace turnout
