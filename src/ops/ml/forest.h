#pragma once

#include <vector>

#include "turnout/tensor.h"

namespace turnout::ml {

/// Decision trees, in one form for every operator that has them.
class Forest {
 public:
  /// Numbered as in TreeEnsemble.
  enum class Test { LessOrEqual, Less, GreaterOrEqual, Greater, Equal, NotEqual, Member, Leaf };
  enum class Aggregate { Average, Sum, Min, Max };

  struct Vote {
    int64_t target;
    double weight;
  };
  struct Node {
    Test test = Test::Leaf;
    int64_t feature = 0;
    double threshold = 0;
    bool nan_passes = false;
    /// Positions among the nodes.
    int64_t if_true = 0;
    int64_t if_false = 0;
    std::vector<double> members = {};
    std::vector<Vote> votes = {};
  };

  Forest() = default;
  /// Throws InvalidGraph for a position or a target that is out of range, and for a cycle.
  Forest(std::vector<Node> nodes, std::vector<int64_t> roots, int64_t targets, Aggregate aggregate);

  int64_t features() const { return features_; }
  int64_t targets() const { return targets_; }
  size_t trees() const { return roots_.size(); }

  /// `samples` is a matrix of floats or doubles. Gives a row of targets for each, which is 0 where no leaf votes.
  std::vector<double> score(const Tensor& samples) const;

 private:
  /// A node as `feature > threshold` picks from `next`. A leaf leads to itself.
  struct Step {
    float threshold;
    int32_t feature;
    int32_t next[2];
  };

  void require_no_cycle() const;
  void prepare_steps();
  template <typename Real>
  int64_t walk(int64_t position, const Real* sample) const;
  void walk_together(size_t first_tree, const float* sample, int32_t* leaves) const;
  void add_votes(int64_t leaf, double* scores) const;

  std::vector<Node> nodes_;
  std::vector<int64_t> roots_;
  int64_t targets_ = 0;
  int64_t features_ = 0;
  Aggregate aggregate_ = Aggregate::Sum;
  /// Empty if a node is no comparison of order.
  std::vector<Step> steps_;
  std::vector<Vote> votes_;
  std::vector<size_t> first_votes_;
};

}  // namespace turnout::ml
