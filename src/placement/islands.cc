#include <algorithm>
#include <optional>

#include "placement/estimates.h"
#include "placement/placement.h"

namespace turnout {
namespace {

// A device's memory is settled by now, so an island may bring it a few vectors, but no table.
constexpr int64_t kLightWeights = 64 << 10;

/// Connected compute nodes on one provider, and what they exchange values with.
struct Island {
  void touch(int location) {
    has_one_neighbour &= neighbour.value_or(location) == location;
    neighbour = location;
  }

  std::vector<Decision*> members;
  std::optional<int> neighbour;
  bool has_one_neighbour = true;
  /// The candidate of a node next to it. With none, it is all that its part of the model does, and stays as listed.
  std::optional<int> destination;
  bool receives = false;
  bool sends = false;
  bool is_anchored = false;
  int64_t weight_bytes = 0;
};

class IslandMerger {
 public:
  explicit IslandMerger(Assignment& assignment)
      : assignment_(assignment), states_(assignment.origin_count(), State::Unseen) {}

  void run(const Graph& graph, const Node* owner) {
    for (const Node* node : graph.nodes()) {
      for (const auto& region : node->regions) run(*region, node);
      Decision* decision = assignment_.find(*node);
      if (decision != nullptr && node->regions.empty() && visit(*node)) merge(explore(*decision, owner));
    }
  }

 private:
  /// A settled node is in an earlier island. If it has moved next to this one, it holds this one in place.
  enum class State : uint8_t { Unseen, Seen, Settled };

  /// True the first time.
  bool visit(const Node& node) {
    if (states_[node.origin] != State::Unseen) return false;
    states_[node.origin] = State::Seen;
    return true;
  }

  Island explore(Decision& start, const Node* owner) {
    Island island = {.members = {&start}};
    // Gives whether the value crosses to another provider.
    const auto meet = [&](const Node* node) {
      Decision* other = node != nullptr ? assignment_.find(*node) : nullptr;
      if (node != nullptr && other == nullptr) return false;
      if (other != nullptr && other->candidate == start.candidate) {
        if (node->regions.empty() && visit(*node)) island.members.push_back(other);
        island.is_anchored |= !node->regions.empty() || states_[node->origin] == State::Settled;
        return false;
      }
      const Decision* beyond = other != nullptr || owner == nullptr ? other : assignment_.find(*owner);
      island.touch(beyond != nullptr ? assignment_.location_of_candidate(beyond->candidate) : kHost);
      if (beyond != nullptr) island.destination = beyond->candidate;
      return true;
    };
    for (size_t next = 0; next < island.members.size(); ++next) {
      const Decision& member = *island.members[next];
      island.is_anchored |= member.basis == Decision::Basis::Pin || is_heavy(*member.node);
      for (const Edge* input : member.node->inputs()) {
        if (input != nullptr && input->is_constant()) island.weight_bytes += estimate_bytes(input->fact);
        if (input != nullptr && !input->is_constant()) island.receives |= meet(input->producer());
      }
      for (const Edge* output : member.node->outputs()) {
        if (output == nullptr) continue;
        if (output->is_graph_output()) island.sends |= meet(nullptr);
        for (const Node* user : output->users()) island.sends |= meet(user);
      }
    }
    return island;
  }

  void merge(const Island& island) {
    const int candidate = island.members.front()->candidate;
    const bool brings_weights = island.neighbour != kHost && island.weight_bytes > kLightWeights;
    const bool moves =
        !brings_weights && !island.is_anchored && island.receives && island.sends && island.has_one_neighbour &&
        island.destination && island.neighbour != assignment_.location_of_candidate(candidate) &&
        std::ranges::all_of(island.members,
                            [&](const Decision* member) { return member->accepts(*island.destination); });
    for (Decision* member : island.members) {
      states_[member->node->origin] = State::Settled;
      if (!moves) continue;
      member->candidate = *island.destination;
      member->basis = Decision::Basis::Neighbours;
    }
  }

  Assignment& assignment_;
  std::vector<State> states_;
};

}  // namespace

void merge_costly_islands(Assignment& assignment) {
  const std::vector<Decision>& decisions = assignment.decisions();
  const auto is_split = [&decisions](const Decision& decision) {
    return decision.candidate != decisions.front().candidate;
  };
  if (std::ranges::any_of(decisions, is_split)) IslandMerger(assignment).run(assignment.graph(), nullptr);
}

}  // namespace turnout
