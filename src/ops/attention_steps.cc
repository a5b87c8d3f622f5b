#include "ops/attention_steps.h"

#include <cmath>

#include "base/error.h"

namespace turnout {
namespace {

Edge* scale_of(Recipe& r, const AttentionSteps& steps) {
  if (steps.scale) return r.real_like(*steps.scale, steps.query);
  return r.real_like(1 / std::sqrt(static_cast<float>(known_size(steps.query, -1))), steps.query);
}

Edge* softmax_with_sink(Recipe& r, Edge* scores, Edge* sink) {
  Edge* column = r.op("Expand", {sink, r.concat({r.op("Shape", {scores}, {{"end", -1}}), r.integers({1})}, 0)});
  return r.slice(r.op("Softmax", {r.concat({scores, column}, -1)}), -1, 0, -1);
}

}  // namespace

int64_t known_size(const Edge* x, int64_t axis) {
  const Dims& shape = Recipe::shape_of(x);
  const Dim& size = shape[normalize_axis(axis, shape.size())];
  if (!size.is_constant()) Inference::give_up();
  return size.value();
}

Edge* with_groups(Recipe& r, Edge* x, int64_t groups, int64_t group) {
  if (Recipe::shape_of(x)[1] == 1) return r.unsqueeze(x, {1});
  Edge* heads = r.size_of(x, 1);
  Edge* outer = r.op("Min", {heads, r.integers({groups})});
  Edge* inner = r.op("Min", {heads, r.integers({group})});
  return r.reshape_to(x, {r.size_of(x, 0), outer, inner, r.size_of(x, 2), r.size_of(x, 3)});
}

Edge* split_heads(Recipe& r, Edge* x, int64_t heads) {
  require(Recipe::rank_of(x) == 3, ErrorCode::InvalidArgument, "expected [batch, length, hidden], got {}",
          to_string(Recipe::shape_of(x)));
  const int64_t hidden = known_size(x, 2);
  require(heads > 0 && hidden > 0 && hidden % heads == 0, ErrorCode::InvalidArgument,
          "a hidden size of {} cannot be split into {} heads", hidden, heads);
  return r.transpose(r.reshape(x, {0, 0, heads, hidden / heads}), {0, 2, 1, 3});
}

Edge* merge_heads(Recipe& r, Edge* x) {
  return r.reshape(r.transpose(x, {0, 2, 1, 3}), {0, 0, known_size(x, 1) * known_size(x, 3)});
}

Edge* additive_mask(Recipe& r, Edge* allowed, float penalty, const Edge* like) {
  return r.op("Where", {allowed, r.real_like(0, like), r.real_like(penalty, like)});
}

Edge* sum_of(Recipe& r, Edge* a, Edge* b) { return a == nullptr ? b : b == nullptr ? a : r.op("Add", {a, b}); }

Edge* rotate_pairs(Recipe& r, Edge* x, Edge* cos, Edge* sin, int64_t pairs, bool is_interleaved) {
  const int64_t depth = known_size(x, -1);
  require(pairs > 0 && pairs <= depth / 2, ErrorCode::InvalidArgument, "{} pairs do not fit a head of size {}", pairs,
          depth);
  Edge* first = is_interleaved ? r.slice(x, -1, 0, 2 * pairs, 2) : r.slice(x, -1, 0, pairs);
  Edge* second = is_interleaved ? r.slice(x, -1, 1, 2 * pairs, 2) : r.slice(x, -1, pairs, 2 * pairs);
  std::vector<Edge*> parts = {r.op("Sub", {r.op("Mul", {first, cos}), r.op("Mul", {second, sin})}),
                              r.op("Add", {r.op("Mul", {first, sin}), r.op("Mul", {second, cos})})};
  if (is_interleaved) {
    Recipe::Integers shape(Recipe::rank_of(x), 0);
    shape.back() = 2 * pairs;
    parts = {r.reshape(r.concat({r.unsqueeze(parts[0], {-1}), r.unsqueeze(parts[1], {-1})}, -1), shape)};
  }
  if (2 * pairs < depth) parts.push_back(r.slice(x, -1, 2 * pairs));
  return parts.size() == 1 ? parts[0] : r.concat(std::move(parts), -1);
}

Edge* rotate_by_position(Recipe& r, Edge* x, Edge* positions, Edge* cos, Edge* sin, int64_t pairs,
                         bool is_interleaved) {
  const auto rows = [&](Edge* table) {
    return r.unsqueeze(r.slice(r.op("Gather", {table, positions}), -1, 0, pairs), {1});
  };
  return rotate_pairs(r, x, rows(cos), rows(sin), pairs, is_interleaved);
}

Edge* leading(Recipe& r, Edge* x, int64_t axis, Edge* count) {
  return r.op("Slice", {x, r.integers({0}), count, r.integers({axis})});
}

Edge* appended(Recipe& r, Edge* past, Edge* fresh) {
  require(Recipe::rank_of(past) == 4 && Recipe::rank_of(fresh) == 4, ErrorCode::InvalidArgument,
          "expected a cache of [batch, heads, length, depth], got {}", to_string(Recipe::shape_of(past)));
  Edge* joined = r.concat({past, fresh}, 2);
  Recipe::Integers shape(4, 0);
  for (const size_t axis : {1, 3}) {
    const Dim& size = Recipe::shape_of(fresh)[axis];
    require_equal(Recipe::shape_of(past)[axis], size, "the heads of the cache and of its new rows");
    if (size.is_constant() && Recipe::shape_of(joined)[axis] != size) shape[axis] = size.value();
  }
  return shape[1] == 0 && shape[3] == 0 ? joined : r.reshape(joined, shape);
}

Edge* checked_below(Recipe& r, Edge* x, Edge* limit) {
  // Gather would count a negative index from the end.
  Edge* index = r.op("Where", {r.op("Less", {x, r.integer(0)}), r.op("Sub", {x, r.reshape(limit, {})}), x});
  return r.op("Gather", {r.count_to(limit), index});
}

Attended attend(Recipe& r, const AttentionSteps& steps) {
  for (const Edge* x : {steps.query, steps.key, steps.value, steps.mask}) {
    if (x == nullptr || Recipe::rank_of(x) == 4) continue;
    fail(ErrorCode::InvalidArgument, "expected [batch, heads, rows, columns], got {}", to_string(Recipe::shape_of(x)));
  }
  const int64_t heads = known_size(steps.query, 1);
  const int64_t groups = known_size(steps.key, 1);
  require(groups > 0 && heads % groups == 0, ErrorCode::InvalidArgument,
          "{} heads of keys cannot serve {} heads of queries", groups, heads);
  const bool is_grouped = groups != heads;
  const auto queries = [&](Edge* x) { return is_grouped ? with_groups(r, x, groups, heads / groups) : x; };
  const auto keys = [&](Edge* x) { return is_grouped ? r.unsqueeze(x, {2}) : x; };

  Edge* key = r.transpose(keys(steps.key), is_grouped ? Recipe::Integers{0, 1, 2, 4, 3} : Recipe::Integers{0, 1, 3, 2});
  Edge* scores = r.op("Mul", {r.op("MatMul", {queries(steps.query), key}), scale_of(r, steps)});
  if (steps.softcap != 0) {
    Edge* cap = r.real_like(steps.softcap, scores);
    scores = r.op("Mul", {r.op("Tanh", {r.op("Div", {scores, cap})}), cap});
  }
  if (steps.mask != nullptr) scores = r.op("Add", {scores, queries(steps.mask)});
  Edge* weights = steps.sink != nullptr ? softmax_with_sink(r, scores, queries(r.reshape(steps.sink, {1, -1, 1, 1})))
                                        : r.op("Softmax", {scores});
  Edge* result = r.op("MatMul", {weights, keys(steps.value)});
  if (!is_grouped) return {merge_heads(r, result), scores, weights};
  const auto ungrouped = [&](Edge* x) {
    return r.reshape_to(x, {r.size_of(x, 0), r.integers({heads}), r.size_of(x, 3), r.size_of(x, 4)});
  };
  return {r.reshape(r.transpose(result, {0, 3, 1, 2, 4}), {0, 0, heads * known_size(result, 4)}), ungrouped(scores),
          ungrouped(weights)};
}

}  // namespace turnout
