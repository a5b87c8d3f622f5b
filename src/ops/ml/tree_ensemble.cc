#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/rowwise.h"
#include "ops/ml/forest.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

template <typename... Lists>
size_t common_length(const Lists&... lists) {
  const size_t length = std::max({lists.size()...});
  require(((lists.size() == length) && ...), ErrorCode::InvalidGraph, "lists that describe one thing differ in length");
  return length;
}

std::vector<int64_t> nan_directions(const NodeReader& node, size_t count) {
  std::vector<int64_t> directions = node.integers("nodes_missing_value_tracks_true");
  directions.resize(count);
  return directions;
}

Forest::Test test_named(const std::string& mode) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  const auto* found = std::find(std::begin(kModes), std::end(kModes), mode);
  require(!mode.empty() && found != std::end(kModes), ErrorCode::InvalidGraph, "'{}' is no mode of a node", mode);
  return static_cast<Forest::Test>(found - kModes);
}

/// The older operators name a node by its tree and its number. `votes` is "class" or "target".
Forest read_numbered_forest(const NodeReader& node, const std::string& votes, int64_t targets,
                            Forest::Aggregate aggregate) {
  const auto trees = node.integers("nodes_treeids");
  const auto numbers = node.integers("nodes_nodeids");
  const auto modes = node.texts("nodes_modes");
  const auto features = node.integers("nodes_featureids");
  const auto thresholds = read_reals(node, "nodes_values");
  const auto if_true = node.integers("nodes_truenodeids");
  const auto if_false = node.integers("nodes_falsenodeids");
  const size_t count = common_length(trees, numbers, modes, features, thresholds, if_true, if_false);
  const auto nan_passes = nan_directions(node, count);

  std::map<std::pair<int64_t, int64_t>, int64_t> positions;
  std::set<int64_t> seen;
  std::vector<int64_t> roots;
  for (size_t i = 0; i < count; ++i) {
    positions.emplace_hint(positions.end(), std::pair(trees[i], numbers[i]), i);
    if (seen.insert(trees[i]).second) roots.push_back(static_cast<int64_t>(i));
  }
  const auto position_of = [&](int64_t tree, int64_t number) {
    const auto found = positions.find({tree, number});
    require(found != positions.end(), ErrorCode::InvalidGraph, "tree {} has no node {}", tree, number);
    return found->second;
  };
  std::vector<Forest::Node> nodes(count);
  for (size_t i = 0; i < count; ++i) {
    const Forest::Test test = test_named(modes[i]);
    if (test == Forest::Test::Leaf) continue;
    nodes[i] = {test,
                features[i],
                thresholds[i],
                nan_passes[i] != 0,
                position_of(trees[i], if_true[i]),
                position_of(trees[i], if_false[i])};
  }

  const auto vote_trees = node.integers(votes + "_treeids");
  const auto vote_nodes = node.integers(votes + "_nodeids");
  const auto vote_targets = node.integers(votes + "_ids");
  const auto weights = read_reals(node, votes + "_weights");
  for (size_t i = 0, end = common_length(vote_trees, vote_nodes, vote_targets, weights); i < end; ++i)
    nodes[position_of(vote_trees[i], vote_nodes[i])].votes.push_back({vote_targets[i], weights[i]});
  return {std::move(nodes), std::move(roots), targets, aggregate};
}

/// TreeEnsemble lists its branches and its leaves apart.
Forest read_indexed_forest(const NodeReader& node) {
  const auto reals = [&](const char* name) {
    const Tensor values = node.has(name) ? converted<double>(node.tensor(name)) : Tensor(DataType::Float64, {0});
    return std::vector<double>(values.data<double>(), values.data<double>() + values.size());
  };
  const auto modes = to_integers(node.tensor("nodes_modes"));
  const auto features = node.integers("nodes_featureids");
  const auto thresholds = reals("nodes_splits");
  const auto if_true = node.integers("nodes_truenodeids");
  const auto if_false = node.integers("nodes_falsenodeids");
  const auto true_is_leaf = node.integers("nodes_trueleafs");
  const auto false_is_leaf = node.integers("nodes_falseleafs");
  const size_t count = common_length(modes, features, thresholds, if_true, if_false, true_is_leaf, false_is_leaf);
  const auto nan_passes = nan_directions(node, count);
  const auto members = reals("membership_values");

  std::vector<Forest::Node> nodes;
  auto member = members.begin();
  const auto position = [&](int64_t index, int64_t is_leaf) {
    return checked_add(index, is_leaf != 0 ? static_cast<int64_t>(count) : 0);
  };
  for (size_t i = 0; i < count; ++i) {
    require(modes[i] >= 0 && modes[i] < static_cast<int>(Forest::Test::Leaf), ErrorCode::InvalidGraph,
            "{} is no mode of a node", modes[i]);
    nodes.push_back({static_cast<Forest::Test>(modes[i]), features[i], thresholds[i], nan_passes[i] != 0,
                     position(if_true[i], true_is_leaf[i]), position(if_false[i], false_is_leaf[i])});
    if (nodes.back().test != Forest::Test::Member) continue;
    const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
    nodes.back().members.assign(member, end);
    member = end == members.end() ? end : end + 1;
  }
  const auto targets = node.integers("leaf_targetids");
  const auto weights = reals("leaf_weights");
  for (size_t i = 0, end = common_length(targets, weights); i < end; ++i)
    nodes.push_back({.votes = {{targets[i], weights[i]}}});
  const int64_t aggregate = node.integer("aggregate_function", 1);
  require(aggregate >= 0 && aggregate <= 3, ErrorCode::InvalidGraph, "{} is no aggregate function", aggregate);
  return {std::move(nodes), node.integers("tree_roots"), node.integer("n_targets"),
          static_cast<Forest::Aggregate>(aggregate)};
}

struct Trees : RowwiseOperator {
  double row_cost() const override { return 10 * static_cast<double>(forest.trees()); }

  /// Finishes one sample, whose scores hold the base values already.
  virtual void finish(const Operands& /*operands*/, int64_t /*row*/, std::span<double> scores) const {
    post_transform(transform, scores);
  }

  void evaluate_rows(const Operands& operands, int64_t begin, int64_t end) const override {
    constexpr int64_t kBlock = 256;
    const Tensor& input = operands.input(0);
    const DataType type =
        is_floating(input.type()) && input.type() != DataType::Float64 ? DataType::Float32 : DataType::Float64;
    const int64_t targets = forest.targets();
    Tensor& output = *operands.outputs.back();
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      std::vector<double> scores = forest.score(samples_of(input, first, first + count, type));
      for (int64_t row = 0; row < count; ++row) {
        const std::span own(&scores[row * targets], targets);
        for (size_t i = 0; i < std::min(base_values.size(), own.size()); ++i) own[i] += base_values[i];
        finish(operands, first + row, own);
      }
      const std::byte* target =
          output.data<std::byte>() + first * targets * static_cast<int64_t>(element_size(output.type()));
      Tensor part = Tensor::borrow(output.type(), {std::ssize(scores)}, target);
      convert_elements(Tensor::borrow(DataType::Float64, part.shape(), scores.data()), part);
    }
  }

  Forest forest;
  PostTransform transform = PostTransform::None;
  std::vector<double> base_values;
};

struct TreeEnsemble final : Trees {
  explicit TreeEnsemble(NodeReader& node) {
    forest = read_indexed_forest(node);
    const int64_t number = node.integer("post_transform", 0);
    require(number >= 0 && number <= 4, ErrorCode::InvalidGraph, "{} is no post_transform", number);
    transform = static_cast<PostTransform>(number);
  }

  void infer(Inference& node) const override {
    require_type(node, 0, Types::Floating);
    node.set_shape(0, {sample_count(node, forest.features()), forest.targets()});
  }
};

struct TreeEnsembleRegressor final : Trees {
  explicit TreeEnsembleRegressor(NodeReader& node) {
    const int choice = node.choice<int>("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
    const auto aggregate = static_cast<Forest::Aggregate>(choice < 2 ? 1 - choice : choice);
    forest = read_numbered_forest(node, "target", node.integer("n_targets"), aggregate);
    transform = read_post_transform(node);
    base_values = read_reals(node, "base_values");
  }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Float32);
    node.set_shape(0, {sample_count(node, forest.features()), forest.targets()});
  }
};

struct TreeEnsembleClassifier final : Trees {
  explicit TreeEnsembleClassifier(NodeReader& node) : labels(read_labels(node, "classlabels_int64s")) {
    forest = read_numbered_forest(node, "class", labels.size(), Forest::Aggregate::Sum);
    transform = read_post_transform(node);
    base_values = read_reals(node, "base_values");
    const std::vector<int64_t> classes = node.integers("class_ids");
    has_one_score =
        labels.size() == 2 && !classes.empty() && std::ranges::count(classes, classes[0]) == std::ssize(classes);
    if (has_one_score && base_values.size() == 2) base_values[0] = 0;
    is_probability = transform == PostTransform::None &&
                     std::ranges::all_of(read_reals(node, "class_weights"), [](double weight) { return weight >= 0; });
  }

  void infer(Inference& node) const override {
    node.set_type(0, labels.type());
    node.set_type(1, DataType::Float32);
    const Dim count = sample_count(node, forest.features());
    node.set_shape(0, {count});
    node.set_shape(1, {count, labels.size()});
  }

  void finish(const Operands& operands, int64_t row, std::span<double> scores) const override {
    if (has_one_score) {
      scores[1] += scores[0];
      scores[0] = (is_probability ? 1 : 0) - scores[1];
    }
    // As floats, so that the label agrees with the scores that are returned where votes are tied.
    const auto best = std::ranges::max_element(scores, {}, [](double score) { return static_cast<float>(score); });
    copy_element(labels, best - scores.begin(), operands.output(0), row);
    post_transform(transform, scores);
  }

  Tensor labels;
  /// Of two classes, only the second is scored: by its probability, or by a margin.
  bool has_one_score = false;
  bool is_probability = false;
};

constexpr OperatorRow kTreeOperators[] = {
    in_domain(kMlDomain, {"TreeEnsemble", 5, 1, 1, make<TreeEnsemble>}),
    in_domain(kMlDomain, {"TreeEnsembleClassifier", 1, 1, 2, make<TreeEnsembleClassifier>}),
    in_domain(kMlDomain, {"TreeEnsembleRegressor", 1, 1, 1, make<TreeEnsembleRegressor>}),
};

}  // namespace
}  // namespace ml

OperatorTable ml_tree_operators() { return ml::kTreeOperators; }

}  // namespace turnout
