#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "placement/candidate.h"

namespace turnout {

/// What placement knows and decides about one compute node.
struct Decision {
  enum class Basis { Priority, Pin, Neighbours, Body };
  static constexpr int kUnplaced = -1;

  bool accepts(int index) const { return refusals[index].empty(); }

  const Node* node = nullptr;
  int candidate = kUnplaced;
  Basis basis = Basis::Priority;
  /// The pin's pattern.
  std::string pin;
  /// For each candidate, why it cannot have the node; empty if it can.
  std::vector<std::string> refusals;
  double work = 0;
};

/// A provider for each compute node of a graph and of its regions. The graph and the candidates must outlive it.
class Assignment {
 public:
  /// Gathers every usable candidate's claims, and places nothing. Shape arithmetic must be marked, and each node must
  /// have an origin of its own.
  Assignment(const Graph& graph, Candidates candidates);

  const Graph& graph() const { return graph_; }
  Candidates candidates() const { return candidates_; }
  /// In order, with an If or a Loop after the nodes of its regions.
  std::vector<Decision>& decisions() { return decisions_; }
  const std::vector<Decision>& decisions() const { return decisions_; }
  /// One more than the largest origin, for tables that are indexed by it.
  size_t origin_count() const { return positions_.size(); }
  /// Null for shape arithmetic.
  const Decision* find(const Node& node) const;
  Decision* find(const Node& node);
  /// Whether that shape arithmetic may join the candidate's partitions.
  bool takes_shape_arithmetic(int candidate, const Node& node) const {
    return !declined_shapes_.contains({candidate, &node});
  }

  int location_of_candidate(int candidate) const { return candidates_[candidate].is_accelerator ? candidate : kHost; }
  /// Where the node computes; for an If or a Loop, where its results and carried values are kept.
  int location_of(const Node& node) const;
  /// Where a node's result is.
  int location_of(const Edge& result) const;
  /// Where the node needs an input's elements. Nothing for a capture, or if it needs only the shape.
  std::optional<int> location_of_input(const Node& node, size_t input) const;
  /// Where the outputs of one of the node's regions must be; with no node, those of the model.
  std::vector<int> locations_of_outputs(const Graph& graph, const Node* owner) const;
  /// Where a region's inputs are, given where the node's captures are.
  std::vector<int> locations_of_inputs(const Graph& region, const Node& owner, const std::vector<int>& captures) const;

 private:
  void gather(const Graph& graph, double runs);
  int kept_at(const Node& owner, const Edge* value) const;

  const Graph& graph_;
  Candidates candidates_;
  std::vector<Decision> decisions_;
  /// By origin: each compute node's position among the decisions.
  std::vector<int> positions_;
  std::set<std::pair<int, const Node*>> declined_shapes_;
};

}  // namespace turnout
