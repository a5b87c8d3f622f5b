#include "placement/assignment.h"

#include <algorithm>
#include <utility>

#include "base/blame.h"
#include "ops/control/control_flow.h"
#include "ops/generation/search.h"
#include "passes/shape_arithmetic.h"
#include "placement/estimates.h"

namespace turnout {

Assignment::Assignment(const Graph& graph, Candidates candidates) : graph_(graph), candidates_(candidates) {
  gather(graph, 1);
}

void Assignment::gather(const Graph& graph, double runs) {
  std::vector<std::vector<Claim>> claims;
  for (const Candidate& candidate : candidates_) {
    const Provider* provider = candidate.provider.get();
    claims.push_back(provider != nullptr ? blaming(provider, [&] { return provider->claim(graph); })
                                         : std::vector<Claim>());
  }
  const std::vector<Node*> nodes = graph.nodes();
  if (decisions_.empty()) decisions_.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    for (size_t r = 0; r < node.regions.size(); ++r) gather(*node.regions[r], runs * estimate_region_runs(node, r));
    if (node.origin >= std::ssize(positions_)) positions_.resize(node.origin + 1, -1);
    if (node.is_shape_arithmetic) {
      for (int c = 0; c < std::ssize(claims); ++c) {
        if (!claims[c].empty() && !claims[c][i].accepted) declined_shapes_.emplace(c, &node);
      }
      continue;
    }
    positions_[node.origin] = static_cast<int>(decisions_.size());
    Decision& decision = decisions_.emplace_back(Decision{.node = &node, .work = runs * estimate_work(node)});
    decision.refusals.resize(candidates_.size());
    for (size_t c = 0; c < candidates_.size(); ++c) {
      decision.refusals[c] = candidates_[c].is_usable() ? claims[c][i].refusal() : candidates_[c].unusable_reason;
    }
  }
}

const Decision* Assignment::find(const Node& node) const {
  const int position = positions_[node.origin];
  return position >= 0 ? &decisions_[position] : nullptr;
}

Decision* Assignment::find(const Node& node) { return const_cast<Decision*>(std::as_const(*this).find(node)); }

int Assignment::location_of(const Node& node) const {
  const Decision* decision = find(node);
  return decision != nullptr ? location_of_candidate(decision->candidate) : kHost;
}

int Assignment::kept_at(const Node& owner, const Edge* value) const {
  // A search reads the logits and reorders the caches itself.
  if (owner.as<Search>() != nullptr) return kHost;
  return value != nullptr && value->fact.is_tensor() && value->fact.type != DataType::String ? location_of(owner)
                                                                                             : kHost;
}

int Assignment::location_of(const Edge& result) const {
  const Node& node = *result.producer();
  if (const auto* loop = node.as<Loop>()) {
    // The host stacks a loop's other outputs.
    const auto carried = std::span(node.outputs()).first(loop->carried_count);
    if (std::ranges::find(carried, &result) == carried.end()) return kHost;
  }
  return kept_at(node, &result);
}

std::optional<int> Assignment::location_of_input(const Node& node, size_t input) const {
  if (node.op->traits().reads_only_shapes || input + node.capture_count >= node.inputs().size()) return std::nullopt;
  return steers(node, input) ? kHost : kept_at(node, node.input(input));
}

std::vector<int> Assignment::locations_of_outputs(const Graph& graph, const Node* owner) const {
  std::vector<int> locations(graph.outputs().size(), kHost);
  if (owner == nullptr) return locations;
  const auto* loop = owner->as<Loop>();
  for (size_t i = 0; i < (loop != nullptr ? loop->carried_count : locations.size()); ++i) {
    if (loop != nullptr) {
      locations[1 + i] = kept_at(*owner, owner->input(Loop::kFirstCarried + i));
    } else {
      locations[i] = kept_at(*owner, owner->output(i));
    }
  }
  return locations;
}

std::vector<int> Assignment::locations_of_inputs(const Graph& region, const Node& owner,
                                                 const std::vector<int>& captures) const {
  std::vector<int> locations;
  for (size_t i = 0; i + owner.capture_count < region.inputs().size(); ++i) {
    locations.push_back(location_of_input(owner, i).value_or(kHost));
  }
  locations.insert(locations.end(), captures.begin(), captures.end());
  return locations;
}

}  // namespace turnout
