#include "placement/parts.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace turnout {
namespace {

void number_parts_in(const Graph& graph, std::vector<Origin>& origins, std::vector<bool>& is_taken) {
  for (Node* node : graph.nodes()) {
    const int whole = node->origin;
    if (is_taken[whole]) {
      node->origin = static_cast<int>(origins.size());
      origins.push_back(origins[whole]);
      origins.back().part_of = whole;
    }
    is_taken[whole] = true;
    for (const auto& region : node->regions) number_parts_in(*region, origins, is_taken);
  }
}

}  // namespace

std::vector<Origin> number_parts(const Graph& graph, std::vector<Origin> origins) {
  std::vector<bool> is_taken(origins.size());
  number_parts_in(graph, origins, is_taken);
  return origins;
}

int first_usable(Candidates candidates) {
  return static_cast<int>(std::ranges::find_if(candidates, &Candidate::is_usable) - candidates.begin());
}

int whole_row(std::span<const Origin> origins, int row) {
  return origins[row].part_of >= 0 ? origins[row].part_of : row;
}

std::vector<const Decision*> leading_parts(const Assignment& assignment, std::span<const Origin> origins) {
  const int first = first_usable(assignment.candidates());
  const auto weight_of = [first](const Decision& part) { return std::pair(!part.accepts(first), part.work); };
  std::vector<const Decision*> leaders(origins.size());
  for (const Decision& part : assignment.decisions()) {
    const Decision*& leader = leaders[whole_row(origins, part.node->origin)];
    if (leader == nullptr || weight_of(part) > weight_of(*leader)) leader = &part;
  }
  std::erase(leaders, nullptr);
  return leaders;
}

void merge_parts(Placement& report, const Assignment& assignment, std::span<const Origin> origins) {
  const auto count = static_cast<size_t>(std::ranges::count(origins, -1, &Origin::part_of));
  if (count == origins.size()) return;
  std::vector<std::vector<int>> sources(count);
  for (int row = 0; row < std::ssize(origins); ++row) {
    const int whole = whole_row(origins, row);
    for (const int source : report.nodes[row].sources) {
      const int outer = whole_row(origins, source);
      if (outer != whole && std::ranges::count(sources[whole], outer) == 0) sources[whole].push_back(outer);
    }
  }
  std::vector<int> shown_on(count);
  for (const Decision* leader : leading_parts(assignment, origins)) {
    const int whole = whole_row(origins, leader->node->origin);
    report.nodes[whole] = report.nodes[leader->node->origin];
    report.nodes[whole].work = 0;
    shown_on[whole] = leader->candidate;
  }
  for (const Decision& part : assignment.decisions()) {
    const int whole = whole_row(origins, part.node->origin);
    report.nodes[whole].work += part.work;
    if (part.candidate != shown_on[whole]) report.nodes[whole].work_elsewhere += part.work;
  }
  report.nodes.resize(count);
  for (size_t index = 0; index < count; ++index) {
    PlacedNode& row = report.nodes[index];
    row.sources = std::move(sources[index]);
    if (row.work_elsewhere > 0)
      row.reason += fmt::format("; other providers do {} of its work", format_share(row.work_elsewhere, row.work));
  }
}

}  // namespace turnout
