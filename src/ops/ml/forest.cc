#include "ops/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace turnout::ml {
namespace {

// A walk is a chain of dependent loads and unpredictable branches. Eight at once, with no branch, overlap their loads.
constexpr size_t kTreesAtOnce = 8;
constexpr float kInfinite = std::numeric_limits<float>::infinity();

/// The largest float that is at most `bound`, or below it.
float last_float_up_to(double bound, bool is_strict) {
  const auto nearest = static_cast<float>(bound);
  return nearest > bound || (is_strict && nearest == bound) ? std::nextafter(nearest, -kInfinite) : nearest;
}

bool passes(const Forest::Node& node, double x) {
  if (node.nan_passes && std::isnan(x)) return true;
  switch (node.test) {
    case Forest::Test::LessOrEqual:
      return x <= node.threshold;
    case Forest::Test::Less:
      return x < node.threshold;
    case Forest::Test::GreaterOrEqual:
      return x >= node.threshold;
    case Forest::Test::Greater:
      return x > node.threshold;
    case Forest::Test::Equal:
      return x == node.threshold;
    case Forest::Test::NotEqual:
      return x != node.threshold;
    default:
      return std::find(node.members.begin(), node.members.end(), x) != node.members.end();
  }
}

}  // namespace

Forest::Forest(std::vector<Node> nodes, std::vector<int64_t> roots, int64_t targets, Aggregate aggregate)
    : nodes_(std::move(nodes)), roots_(std::move(roots)), targets_(targets), aggregate_(aggregate) {
  const auto require_below = [](int64_t value, int64_t end, const char* what) {
    require(value >= 0 && value < end, ErrorCode::InvalidGraph, "the {} {} is out of range", what, value);
  };
  require(targets > 0 && targets < INT32_MAX, ErrorCode::InvalidGraph, "it has {} targets", targets);
  for (const int64_t root : roots_) require_below(root, std::ssize(nodes_), "root");
  for (Node& node : nodes_) {
    first_votes_.push_back(votes_.size());
    for (const Vote& vote : std::exchange(node.votes, {})) {
      require_below(vote.target, targets, "target");
      // Most of a classifier's votes are 0.
      if (vote.weight != 0 || aggregate > Aggregate::Sum) votes_.push_back(vote);
    }
    if (node.test == Test::Leaf) continue;
    require_below(node.feature, INT32_MAX, "feature");
    for (const int64_t child : {node.if_true, node.if_false}) require_below(child, std::ssize(nodes_), "node");
    features_ = std::max(features_, node.feature + 1);
  }
  first_votes_.push_back(votes_.size());
  require_no_cycle();
  prepare_steps();
}

void Forest::require_no_cycle() const {
  std::vector<int64_t> parents(nodes_.size());
  for (const Node& node : nodes_) {
    if (node.test == Test::Leaf) continue;
    ++parents[node.if_true];
    ++parents[node.if_false];
  }
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(nodes_); ++i) {
    if (parents[i] == 0) order.push_back(i);
  }
  for (size_t done = 0; done < order.size(); ++done) {
    const Node& node = nodes_[order[done]];
    for (const int64_t child : {node.if_true, node.if_false}) {
      if (node.test != Test::Leaf && --parents[child] == 0) order.push_back(child);
    }
  }
  require(order.size() == nodes_.size(), ErrorCode::InvalidGraph, "a tree's nodes form a cycle");
}

void Forest::prepare_steps() {
  for (const Node& node : nodes_) {
    const auto self = static_cast<int32_t>(steps_.size());
    if (node.test == Test::Leaf) {
      steps_.push_back({0, 0, {self, self}});
      continue;
    }
    if (node.test > Test::Greater || !(node.threshold > -kInfinite)) return steps_.clear();
    const bool is_strict = node.test == Test::Less || node.test == Test::GreaterOrEqual;
    Step step = {last_float_up_to(node.threshold, is_strict),
                 static_cast<int32_t>(node.feature),
                 {static_cast<int32_t>(node.if_true), static_cast<int32_t>(node.if_false)}};
    if (node.test >= Test::GreaterOrEqual) std::swap(step.next[0], step.next[1]);
    steps_.push_back(step);
  }
}

template <typename Real>
int64_t Forest::walk(int64_t position, const Real* sample) const {
  while (nodes_[position].test != Test::Leaf) {
    const Node& node = nodes_[position];
    position = passes(node, sample[node.feature]) ? node.if_true : node.if_false;
  }
  return position;
}

void Forest::walk_together(size_t first_tree, const float* sample, int32_t* leaves) const {
  int32_t at[kTreesAtOnce];
  for (size_t i = 0; i < kTreesAtOnce; ++i) at[i] = static_cast<int32_t>(roots_[std::min(first_tree + i, trees() - 1)]);
  for (int32_t moved = 1; moved != 0;) {
    moved = 0;
#pragma GCC unroll 8
    for (int32_t& position : at) {
      const Step& step = steps_[position];
      const int32_t next = step.next[sample[step.feature] > step.threshold];
      moved |= next ^ position;
      position = next;
    }
  }
  std::copy_n(at, kTreesAtOnce, leaves);
}

inline void Forest::add_votes(int64_t leaf, double* scores) const {
  for (size_t i = first_votes_[leaf]; i < first_votes_[leaf + 1]; ++i) {
    const Vote vote = votes_[i];
    double& score = scores[vote.target];
    score = aggregate_ <= Aggregate::Sum   ? score + vote.weight
            : aggregate_ == Aggregate::Min ? std::fmin(score, vote.weight)
                                           : std::fmax(score, vote.weight);
  }
}

std::vector<double> Forest::score(const Tensor& samples) const {
  const int64_t count = samples.shape()[0];
  const int64_t width = samples.shape()[1];
  const bool is_float = samples.type() == DataType::Float32;
  std::vector<double> scores(count * targets_, aggregate_ <= Aggregate::Sum ? 0 : NAN);
  std::vector<char> can_step(count, is_float && !steps_.empty() && width != 0);
  for (int64_t row = 0; row < count; ++row) {
    const auto is_nan = [](float x) { return std::isnan(x); };
    const float* sample = samples.data<float>() + row * width;
    if (can_step[row] != 0 && std::any_of(sample, sample + features_, is_nan)) can_step[row] = 0;
  }

  // The trees are the outer loop, so that a few of them stay in the cache for all the samples.
  for (size_t first = 0; first < trees(); first += kTreesAtOnce) {
    for (int64_t row = 0; row < count; ++row) {
      int32_t leaves[kTreesAtOnce];
      if (can_step[row] != 0) walk_together(first, samples.data<float>() + row * width, leaves);
      for (size_t i = 0; i < std::min(kTreesAtOnce, trees() - first); ++i) {
        const int64_t leaf = can_step[row] != 0 ? leaves[i]
                             : is_float         ? walk(roots_[first + i], samples.data<float>() + row * width)
                                                : walk(roots_[first + i], samples.data<double>() + row * width);
        add_votes(leaf, &scores[row * targets_]);
      }
    }
  }
  for (double& score : scores) {
    if (aggregate_ == Aggregate::Average && trees() != 0) score /= static_cast<double>(trees());
    if (aggregate_ > Aggregate::Sum && std::isnan(score)) score = 0;
  }
  return scores;
}

}  // namespace turnout::ml
