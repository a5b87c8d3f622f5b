#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "turnout/value.h"

namespace turnout::testing {

/// Runs the graph as it stands on the reference implementations alone.
std::vector<Value> run_reference(const Graph& graph, const std::vector<Value>& inputs);

/// Describes the first difference, or gives an empty string. NaNs and infinities must agree exactly; other floats may
/// be off by `tolerance` times the sum of `magnitude` and their own size.
std::string first_difference(const std::vector<Value>& actual, const std::vector<Value>& expected, double tolerance,
                             double magnitude);

/// A line for each node, with its inputs' shapes.
std::string describe(const Graph& graph, const std::vector<Value>& inputs);

}  // namespace turnout::testing
