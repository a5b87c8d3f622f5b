#pragma once

#include <vector>

#include "providers/compiled/vendor.h"

namespace turnout::compiled {

/// A stretch of nodes in which every shape follows from what enters, and every index can be checked beforehand.
struct Subgraph {
  /// Its constants are in memory.
  Graph graph;
  /// For each input, whether its elements are compiled in, as those that decide a shape are.
  std::vector<bool> is_keyed;
  /// Positions among the schedule's slots.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};

struct Schedule {
  /// Most graphs are one.
  std::vector<Subgraph> subgraphs;
  /// The values between subgraphs, as a run starts with them: the graph's inputs come first, and only constants are
  /// set.
  std::vector<Tensor> slots;
  std::vector<size_t> outputs;
};

Schedule cut_into_subgraphs(const Graph& graph, const SupportedOps& supported_ops);

}  // namespace turnout::compiled
