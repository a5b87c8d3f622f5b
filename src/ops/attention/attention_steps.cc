#include "ops/attention/attention_steps.h"

#include <cmath>

#include "base/error.h"
#include "ops/attention/fused.h"

namespace turnout {
namespace {

Edge* scale_of(GraphBuilder& g, const AttentionSteps& steps) {
  if (steps.scale) return g.real_like(*steps.scale, steps.query);
  return g.real_like(1 / std::sqrt(static_cast<float>(known_size(steps.query, -1))), steps.query);
}

Edge* softmax_with_sink(GraphBuilder& g, Edge* scores, Edge* sink) {
  Edge* column = g.op("Expand", {sink, g.concat({g.op("Shape", {scores}, {{"end", -1}}), g.integers({1})}, 0)});
  return g.slice(g.op("Softmax", {g.concat({scores, column}, -1)}), -1, 0, -1);
}

}  // namespace

int64_t known_size(const Edge* x, int64_t axis) {
  const Dims& shape = GraphBuilder::shape_of(x);
  const Dim& size = shape[normalize_axis(axis, shape.size())];
  if (!size.is_constant()) Inference::give_up();
  return size.value();
}

Edge* with_groups(GraphBuilder& g, Edge* x, int64_t groups, int64_t group) {
  if (GraphBuilder::shape_of(x)[1] == 1) return g.unsqueeze(x, {1});
  Edge* heads = g.size_of(x, 1);
  Edge* outer = g.op("Min", {heads, g.integers({groups})});
  Edge* inner = g.op("Min", {heads, g.integers({group})});
  return g.reshape_to(x, {g.size_of(x, 0), outer, inner, g.size_of(x, 2), g.size_of(x, 3)});
}

Edge* split_heads(GraphBuilder& g, Edge* x, int64_t heads) {
  require(GraphBuilder::rank_of(x) == 3, ErrorCode::InvalidArgument, "expected [batch, length, hidden], got {}",
          to_string(GraphBuilder::shape_of(x)));
  const int64_t hidden = known_size(x, 2);
  require(heads > 0 && hidden > 0 && hidden % heads == 0, ErrorCode::InvalidArgument,
          "a hidden size of {} cannot be split into {} heads", hidden, heads);
  return g.transpose(g.reshape(x, {0, 0, heads, hidden / heads}), {0, 2, 1, 3});
}

Edge* merge_heads(GraphBuilder& g, Edge* x) {
  return g.reshape(g.transpose(x, {0, 2, 1, 3}), {0, 0, known_size(x, 1) * known_size(x, 3)});
}

Edge* additive_mask(GraphBuilder& g, Edge* allowed, float penalty, const Edge* like) {
  return g.op("Where", {allowed, g.real_like(0, like), g.real_like(penalty, like)});
}

Edge* sum_of(GraphBuilder& g, Edge* a, Edge* b) { return a == nullptr ? b : b == nullptr ? a : g.op("Add", {a, b}); }

Edge* rotate_pairs(GraphBuilder& g, Edge* x, Edge* cos, Edge* sin, int64_t pairs, bool is_interleaved) {
  const int64_t depth = known_size(x, -1);
  require(pairs > 0 && pairs <= depth / 2, ErrorCode::InvalidArgument, "{} pairs do not fit a head of size {}", pairs,
          depth);
  if (g.fuses() && GraphBuilder::rank_of(cos) == 4 && cos->fact.type == x->fact.type && sin->fact.type == x->fact.type)
    return g.fused(1, std::make_shared<Rotary>(pairs, is_interleaved), {x, cos, sin}).front();
  Edge* first = is_interleaved ? g.slice(x, -1, 0, 2 * pairs, 2) : g.slice(x, -1, 0, pairs);
  Edge* second = is_interleaved ? g.slice(x, -1, 1, 2 * pairs, 2) : g.slice(x, -1, pairs, 2 * pairs);
  std::vector<Edge*> parts = {g.op("Sub", {g.op("Mul", {first, cos}), g.op("Mul", {second, sin})}),
                              g.op("Add", {g.op("Mul", {first, sin}), g.op("Mul", {second, cos})})};
  if (is_interleaved) {
    GraphBuilder::Integers shape(GraphBuilder::rank_of(x), 0);
    shape.back() = 2 * pairs;
    parts = {g.reshape(g.concat({g.unsqueeze(parts[0], {-1}), g.unsqueeze(parts[1], {-1})}, -1), shape)};
  }
  if (2 * pairs < depth) parts.push_back(g.slice(x, -1, 2 * pairs));
  return parts.size() == 1 ? parts[0] : g.concat(std::move(parts), -1);
}

Edge* rotate_by_position(GraphBuilder& g, Edge* x, Edge* positions, Edge* cos, Edge* sin, int64_t pairs,
                         bool is_interleaved) {
  const auto rows = [&](Edge* table) {
    return g.unsqueeze(g.slice(g.op("Gather", {table, positions}), -1, 0, pairs), {1});
  };
  return rotate_pairs(g, x, rows(cos), rows(sin), pairs, is_interleaved);
}

Edge* leading(GraphBuilder& g, Edge* x, int64_t axis, Edge* count) {
  return g.op("Slice", {x, g.integers({0}), count, g.integers({axis})});
}

Edge* appended(GraphBuilder& g, Edge* past, Edge* fresh) {
  require(GraphBuilder::rank_of(past) == 4 && GraphBuilder::rank_of(fresh) == 4, ErrorCode::InvalidArgument,
          "expected a cache of [batch, heads, length, depth], got {}", to_string(GraphBuilder::shape_of(past)));
  Edge* joined = g.concat({past, fresh}, 2);
  GraphBuilder::Integers shape(4, 0);
  for (const size_t axis : {1, 3}) {
    const Dim& size = GraphBuilder::shape_of(fresh)[axis];
    require_equal(GraphBuilder::shape_of(past)[axis], size, "the heads of the cache and of its new rows");
    if (size.is_constant() && GraphBuilder::shape_of(joined)[axis] != size) shape[axis] = size.value();
  }
  return shape[1] == 0 && shape[3] == 0 ? joined : g.reshape(joined, shape);
}

Edge* checked_below(GraphBuilder& g, Edge* x, Edge* limit) {
  // Gather would count a negative index from the end.
  Edge* index = g.op("Where", {g.op("Less", {x, g.integer(0)}), g.op("Sub", {x, g.reshape(limit, {})}), x});
  return g.op("Gather", {g.count_to(limit), index});
}

Attended attend(GraphBuilder& g, const AttentionSteps& steps) {
  for (const Edge* x : {steps.query, steps.key, steps.value, steps.mask}) {
    if (x == nullptr || GraphBuilder::rank_of(x) == 4) continue;
    fail(ErrorCode::InvalidArgument, "expected [batch, heads, rows, columns], got {}",
         to_string(GraphBuilder::shape_of(x)));
  }
  const int64_t heads = known_size(steps.query, 1);
  const int64_t groups = known_size(steps.key, 1);
  require(groups > 0 && heads % groups == 0, ErrorCode::InvalidArgument,
          "{} heads of keys cannot serve {} heads of queries", groups, heads);
  const bool is_grouped = groups != heads;
  const auto queries = [&](Edge* x) { return is_grouped ? with_groups(g, x, groups, heads / groups) : x; };
  const auto keys = [&](Edge* x) { return is_grouped ? g.unsqueeze(x, {2}) : x; };

  Edge* key = g.transpose(keys(steps.key),
                          is_grouped ? GraphBuilder::Integers{0, 1, 2, 4, 3} : GraphBuilder::Integers{0, 1, 3, 2});
  Edge* scores = g.op("Mul", {g.op("MatMul", {queries(steps.query), key}), scale_of(g, steps)});
  if (steps.softcap != 0) {
    Edge* cap = g.real_like(steps.softcap, scores);
    scores = g.op("Mul", {g.op("Tanh", {g.op("Div", {scores, cap})}), cap});
  }
  if (steps.mask != nullptr) scores = g.op("Add", {scores, queries(steps.mask)});
  Edge* weights = steps.sink != nullptr ? softmax_with_sink(g, scores, queries(g.reshape(steps.sink, {1, -1, 1, 1})))
                                        : g.op("Softmax", {scores});
  Edge* result = g.op("MatMul", {weights, keys(steps.value)});
  if (!is_grouped) return {merge_heads(g, result), scores, weights};
  const auto ungrouped = [&](Edge* x) {
    return g.reshape_to(x, {g.size_of(x, 0), g.integers({heads}), g.size_of(x, 3), g.size_of(x, 4)});
  };
  return {g.reshape(g.transpose(result, {0, 3, 1, 2, 4}), {0, 0, heads * known_size(result, 4)}), ungrouped(scores),
          ungrouped(weights)};
}

}  // namespace turnout
