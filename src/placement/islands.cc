#include <algorithm>
#include <optional>
#include <unordered_set>

#include "placement/estimates.h"
#include "placement/placement.h"

namespace turnout {
namespace {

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
};

class IslandMerger {
 public:
  IslandMerger(Assignment& assignment, const Graph& graph, const Node* owner)
      : assignment_(assignment), graph_(graph), owner_(owner) {}

  void run() {
    for (const Node* node : graph_.nodes()) {
      for (const auto& region : node->regions) IslandMerger(assignment_, *region, node).run();
      Decision* decision = assignment_.find(*node);
      if (decision != nullptr && node->regions.empty() && seen_.insert(decision).second) merge(explore(*decision));
    }
  }

 private:
  Island explore(Decision& start) {
    Island island = {.members = {&start}};
    // Gives whether the value crosses to another provider.
    const auto meet = [&](const Node* node) {
      Decision* other = node != nullptr ? assignment_.find(*node) : nullptr;
      if (node != nullptr && other == nullptr) return false;
      if (other != nullptr && other->candidate == start.candidate) {
        if (node->regions.empty() && seen_.insert(other).second) island.members.push_back(other);
        island.is_anchored |= !node->regions.empty() || settled_.contains(other);
        return false;
      }
      const Decision* beyond = other != nullptr || owner_ == nullptr ? other : assignment_.find(*owner_);
      island.touch(beyond != nullptr ? assignment_.location_of_candidate(beyond->candidate) : kHost);
      if (beyond != nullptr) island.destination = beyond->candidate;
      return true;
    };
    for (size_t next = 0; next < island.members.size(); ++next) {
      const Decision& member = *island.members[next];
      island.is_anchored |= member.basis == Decision::Basis::Pin || is_heavy(*member.node);
      for (const Edge* input : member.node->inputs()) {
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
    const bool moves = !island.is_anchored && island.receives && island.sends && island.has_one_neighbour &&
                       island.destination && island.neighbour != assignment_.location_of_candidate(candidate) &&
                       std::ranges::all_of(island.members, [&](const Decision* member) {
                         return member->accepts(*island.destination);
                       });
    for (Decision* member : island.members) {
      settled_.insert(member);
      if (!moves) continue;
      member->candidate = *island.destination;
      member->basis = Decision::Basis::Neighbours;
    }
  }

  Assignment& assignment_;
  const Graph& graph_;
  const Node* owner_;
  std::unordered_set<const Decision*> seen_;
  /// Members of earlier islands. One that has moved next to an island holds that island in place.
  std::unordered_set<const Decision*> settled_;
};

}  // namespace

void merge_costly_islands(Assignment& assignment) {
  const std::vector<Decision>& decisions = assignment.decisions();
  const auto is_split = [&decisions](const Decision& decision) {
    return decision.candidate != decisions.front().candidate;
  };
  if (std::ranges::any_of(decisions, is_split)) IslandMerger(assignment, assignment.graph(), nullptr).run();
}

}  // namespace turnout
