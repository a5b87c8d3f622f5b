#include "placement/parts.h"

#include <algorithm>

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

std::pair<bool, double> weight_of(const PlacedNode& row) { return {row.role == NodeRole::Compute, row.work}; }

}  // namespace

std::vector<Origin> number_parts(const Graph& graph, std::vector<Origin> origins) {
  std::vector<bool> is_taken(origins.size());
  number_parts_in(graph, origins, is_taken);
  return origins;
}

void merge_parts(Placement& report, std::span<const Origin> origins) {
  const auto whole_of = [&](int row) { return origins[row].part_of >= 0 ? origins[row].part_of : row; };
  const auto count = static_cast<size_t>(std::ranges::count(origins, -1, &Origin::part_of));
  if (count == origins.size()) return;
  std::vector<double> works(count);
  std::vector<std::vector<int>> sources(count);
  for (int row = 0; row < std::ssize(origins); ++row) {
    const int whole = whole_of(row);
    works[whole] += report.nodes[row].work;
    for (const int source : report.nodes[row].sources) {
      const int outer = whole_of(source);
      if (outer != whole && std::ranges::count(sources[whole], outer) == 0) sources[whole].push_back(outer);
    }
    if (weight_of(report.nodes[row]) > weight_of(report.nodes[whole])) report.nodes[whole] = report.nodes[row];
  }
  report.nodes.resize(count);
  for (size_t row = 0; row < count; ++row) {
    report.nodes[row].work = works[row];
    report.nodes[row].sources = std::move(sources[row]);
  }
}

}  // namespace turnout
