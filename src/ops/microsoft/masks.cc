#include "ops/microsoft/masks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace turnout {
namespace {

/// A vector begins with each row's end. With 2 * batch entries, each row's start follows. With 3 * batch + 2, the
/// offsets of a packed batch follow, which say nothing more.
Edge* between_bounds(GraphBuilder& g, Edge* bounds, Edge* key) {
  const Dim& rows = GraphBuilder::shape_of(key)[0];
  const Dim& entries = GraphBuilder::shape_of(bounds)[0];
  if (provably_differ(entries, rows) && provably_differ(entries, rows * 2) && provably_differ(entries, rows * 3 + 2)) {
    fail(ErrorCode::InvalidArgument, "a mask of rank 1 must have batch, 2 * batch or 3 * batch + 2 entries, but has {}",
         entries.to_string());
  }
  Edge* batch = g.size_of(key, 0);
  const auto has_entries = [&](int64_t times, int64_t plus) {
    Edge* count = g.op("Add", {g.op("Mul", {batch, g.integer(times)}), g.integer(plus)});
    return g.op("Equal", {g.size_of(bounds, 0), count});
  };
  Edge* zeros = g.op("Expand", {g.integer(0), batch});
  Edge* padded = g.concat({g.cast(bounds, DataType::Int64), zeros}, 0);
  const auto column = [&](Edge* first) {
    return g.unsqueeze(g.op("Gather", {padded, g.op("Add", {first, g.count_to(batch)})}), {1, 2, 3});
  };
  // The starts are the zeros unless the mask has them. Any other length leads past the zeros, and so to an error.
  Edge* without_starts = g.op("Or", {has_entries(1, 0), has_entries(3, 2)});
  Edge* of_zeros = g.op("Where", {without_starts, g.size_of(bounds, 0), g.size_of(padded, 0)});
  Edge* starts = column(g.op("Where", {has_entries(2, 0), batch, of_zeros}));
  Edge* position = g.count_to(g.size_of(key, 2));
  return g.op("And", {g.op("Less", {position, column(g.integer(0))}), g.op("GreaterOrEqual", {position, starts})});
}

}  // namespace

Edge* unpadded_keys(GraphBuilder& g, Edge* mask, const AttentionSteps& steps, bool ignores_one_column) {
  const int64_t rank = GraphBuilder::rank_of(mask);
  require(rank >= 1 && rank <= 4, ErrorCode::InvalidArgument, "the mask has rank {}", rank);
  if (rank == 1) return between_bounds(g, mask, steps.key);
  const bool may_be_ignored = ignores_one_column && rank == 2 && !provably_differ(GraphBuilder::shape_of(mask)[1], 1);
  if (rank == 4) {
    // A square for the longest sequence, whose rows are the queries' places.
    Edge* keys = g.size_of(steps.key, 2);
    Edge* first = g.concat({g.op("Sub", {keys, g.size_of(steps.query, 2)}), g.integers({0})}, 0);
    mask = g.op("Slice", {mask, first, g.concat({keys, keys}, 0), g.integers({2, 3})});
  } else {
    if (!may_be_ignored)
      require_equal(GraphBuilder::shape_of(mask).back(), GraphBuilder::shape_of(steps.key)[2],
                    "the mask's columns and the keys");
    mask = rank == 2 ? g.unsqueeze(mask, {1, 2}) : g.unsqueeze(mask, {1});
  }
  Edge* allowed = g.op("Greater", {mask, g.real_like(0, mask)});
  return may_be_ignored ? g.op("Or", {allowed, g.op("Equal", {g.size_of(mask, 3), g.integer(1)})}) : allowed;
}

Edge* padding_mask(GraphBuilder& g, Edge* allowed, float penalty, const Edge* like) {
  if (std::isfinite(penalty) && like->fact.type == DataType::Float16) penalty = std::max(penalty, -0x1.ffcp15F);
  if (std::isfinite(penalty) && like->fact.type == DataType::BFloat16) penalty = std::max(penalty, -0x1.fep127F);
  return additive_mask(g, allowed, penalty, like);
}

Edge* with_causal_mask(GraphBuilder& g, const AttentionSteps& steps, Edge* past) {
  Edge* queries = g.size_of(steps.query, 2);
  Edge* keys = g.size_of(steps.key, 2);
  Edge* row = g.count_to(queries);
  // The last query sees every key, even if there are more new keys than queries.
  Edge* is_last = g.op("Equal", {row, g.op("Sub", {queries, g.integer(1)})});
  Edge* newest = g.unsqueeze(g.op("Where", {is_last, keys, sum_of(g, row, past)}), {0, 1, 3});
  return g.op("Where", {g.op("LessOrEqual", {g.count_to(keys), newest}),
                        steps.mask != nullptr ? steps.mask : g.real_like(0, steps.query),
                        g.real_like(std::numeric_limits<float>::lowest(), steps.query)});
}

}  // namespace turnout
