#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/origin.h"
#include "placement/assignment.h"

namespace turnout {

/// "Conv (3), LSTM (1)", commonest first, and no more than `most` of them.
std::string list_counts(const std::map<std::string, size_t>& counts, size_t most);

/// How many nodes there are by operator; then the first ten, each with the reasons of the candidates in `asked`.
std::string describe_refused(std::vector<const Decision*> refused, const std::vector<int>& asked, Candidates candidates,
                             std::span<const Origin> origins);

/// Throws ErrorCode::Placement, with the nodes, the reasons and the ways out, if any node has no provider.
void require_all_placed(const Assignment& assignment, std::span<const Origin> origins);

/// One message, of at most three lines, for each way in which the result is not what the list asked for.
std::vector<std::string> fallback_warnings(const Assignment& assignment, std::span<const Origin> origins);

}  // namespace turnout
