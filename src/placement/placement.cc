#include "placement/placement.h"

#include <algorithm>

#include "passes/shape_arithmetic.h"
#include "placement/messages.h"

namespace turnout {
namespace {

void assign_claimed(Assignment& assignment, int candidate) {
  for (Decision& decision : assignment.decisions()) {
    if (decision.candidate == Decision::kUnplaced && decision.accepts(candidate)) decision.candidate = candidate;
  }
}

/// Adds the work in the node's regions, by candidate. Each node counts for something, so that views alone decide too.
void add_body_work(const Assignment& assignment, const Node& owner, std::vector<double>& work) {
  for (const auto& region : owner.regions) {
    for (const Node* node : region->nodes()) {
      add_body_work(assignment, *node, work);
      if (const Decision* decision = assignment.find(*node)) work[decision->candidate] += decision->work + 1;
    }
  }
}

/// The host steers every If and Loop, so its provider only says where its values are kept: best where its body runs.
void follow_bodies(Assignment& assignment) {
  for (Decision& decision : assignment.decisions()) {
    if (decision.node->regions.empty() || decision.basis == Decision::Basis::Pin) continue;
    std::vector<double> work(assignment.candidates().size(), 0);
    add_body_work(assignment, *decision.node, work);
    const auto busiest = static_cast<int>(std::ranges::max_element(work) - work.begin());
    if (work[busiest] == 0 || busiest == decision.candidate || !decision.accepts(busiest)) continue;
    decision.candidate = busiest;
    decision.basis = Decision::Basis::Body;
  }
}

}  // namespace

Assignment place(const Graph& graph, std::span<const Origin> origins, Candidates candidates,
                 std::span<const Pin> pins) {
  mark_shape_arithmetic(graph);
  Assignment assignment(graph, candidates);
  apply_pins(assignment, origins, pins);
  for (int candidate = 0; candidate < std::ssize(candidates); ++candidate) {
    assign_claimed(assignment, candidate);
    if (candidates[candidate].is_accelerator) keep_what_fits(assignment, candidate);
  }
  require_all_placed(assignment, origins);
  follow_bodies(assignment);
  merge_costly_islands(assignment);
  return assignment;
}

}  // namespace turnout
