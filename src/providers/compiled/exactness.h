#pragma once

#include <string>
#include <unordered_set>

#include "providers/compiled/vendor.h"

namespace turnout::compiled {

/// Graph compilers multiply by reciprocals, merge constants, and approximate functions to an absolute error. That is
/// harmless inside a network, where sums follow. This finds the nodes where it is not.
class ExactnessGuard {
 public:
  ExactnessGuard(const Graph& graph, const SupportedOps& supported_ops);

  /// Why the compiler may not have the node, or empty.
  std::string objection_to(const Node& node) const;

 private:
  bool may_read_nan(const Node& node) const;

  const SupportedOps& supported_ops_;
  std::unordered_set<const Edge*> sensitive_;
  /// Those that reach an output with their relative error: nothing is added to them on the way.
  std::unordered_set<const Edge*> visible_;
  /// Those that are NaN if a root, a logarithm or a quotient before them has left its domain.
  std::unordered_set<const Edge*> outside_domain_;
};

}  // namespace turnout::compiled
