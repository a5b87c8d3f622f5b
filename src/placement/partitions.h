#pragma once

#include <vector>

#include "placement/assignment.h"

namespace turnout {

/// Nodes that one provider compiles together; or, with no candidate, an If, a Loop or shape arithmetic, which the host
/// runs itself.
struct Partition {
  static constexpr int kNoCandidate = -1;

  int candidate = kNoCandidate;
  std::vector<const Node*> nodes;
};

/// Cuts one graph, without its regions, into partitions that can run one after the other, so they form no cycle. It
/// stays on a provider as long as that has a node ready, and shape arithmetic joins whichever partition is open, unless
/// its provider declines it.
std::vector<Partition> form_partitions(const Graph& graph, const Assignment& assignment);

}  // namespace turnout
