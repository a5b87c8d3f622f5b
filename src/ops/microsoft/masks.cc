#include "ops/microsoft/masks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace turnout {
namespace {

/// A vector begins with each row's end. With 2 * batch entries, each row's start follows. With 3 * batch + 2, the
/// offsets of a packed batch follow, which say nothing more.
Edge* between_bounds(Recipe& r, Edge* bounds, Edge* key) {
  const Dim& rows = Recipe::shape_of(key)[0];
  const Dim& entries = Recipe::shape_of(bounds)[0];
  if (provably_differ(entries, rows) && provably_differ(entries, rows * 2) && provably_differ(entries, rows * 3 + 2)) {
    fail(ErrorCode::InvalidArgument, "a mask of rank 1 must have batch, 2 * batch or 3 * batch + 2 entries, but has {}",
         entries.to_string());
  }
  Edge* batch = r.size_of(key, 0);
  const auto has_entries = [&](int64_t times, int64_t plus) {
    Edge* count = r.op("Add", {r.op("Mul", {batch, r.integer(times)}), r.integer(plus)});
    return r.op("Equal", {r.size_of(bounds, 0), count});
  };
  Edge* zeros = r.op("Expand", {r.integer(0), batch});
  Edge* padded = r.concat({r.cast(bounds, DataType::Int64), zeros}, 0);
  const auto column = [&](Edge* first) {
    return r.unsqueeze(r.op("Gather", {padded, r.op("Add", {first, r.count_to(batch)})}), {1, 2, 3});
  };
  // The starts are the zeros unless the mask has them. Any other length leads past the zeros, and so to an error.
  Edge* without_starts = r.op("Or", {has_entries(1, 0), has_entries(3, 2)});
  Edge* of_zeros = r.op("Where", {without_starts, r.size_of(bounds, 0), r.size_of(padded, 0)});
  Edge* starts = column(r.op("Where", {has_entries(2, 0), batch, of_zeros}));
  Edge* position = r.count_to(r.size_of(key, 2));
  return r.op("And", {r.op("Less", {position, column(r.integer(0))}), r.op("GreaterOrEqual", {position, starts})});
}

}  // namespace

Edge* unpadded_keys(Recipe& r, Edge* mask, const AttentionSteps& steps, bool ignores_one_column) {
  const int64_t rank = Recipe::rank_of(mask);
  require(rank >= 1 && rank <= 4, ErrorCode::InvalidArgument, "the mask has rank {}", rank);
  if (rank == 1) return between_bounds(r, mask, steps.key);
  const bool may_be_ignored = ignores_one_column && rank == 2 && !provably_differ(Recipe::shape_of(mask)[1], 1);
  if (rank == 4) {
    // A square for the longest sequence, whose rows are the queries' places.
    Edge* keys = r.size_of(steps.key, 2);
    Edge* first = r.concat({r.op("Sub", {keys, r.size_of(steps.query, 2)}), r.integers({0})}, 0);
    mask = r.op("Slice", {mask, first, r.concat({keys, keys}, 0), r.integers({2, 3})});
  } else {
    if (!may_be_ignored)
      require_equal(Recipe::shape_of(mask).back(), Recipe::shape_of(steps.key)[2], "the mask's columns and the keys");
    mask = rank == 2 ? r.unsqueeze(mask, {1, 2}) : r.unsqueeze(mask, {1});
  }
  Edge* allowed = r.op("Greater", {mask, r.real_like(0, mask)});
  return may_be_ignored ? r.op("Or", {allowed, r.op("Equal", {r.size_of(mask, 3), r.integer(1)})}) : allowed;
}

Edge* padding_mask(Recipe& r, Edge* allowed, float penalty, const Edge* like) {
  if (std::isfinite(penalty) && like->fact.type == DataType::Float16) penalty = std::max(penalty, -0x1.ffcp15F);
  if (std::isfinite(penalty) && like->fact.type == DataType::BFloat16) penalty = std::max(penalty, -0x1.fep127F);
  return additive_mask(r, allowed, penalty, like);
}

Edge* with_causal_mask(Recipe& r, const AttentionSteps& steps, Edge* past) {
  Edge* queries = r.size_of(steps.query, 2);
  Edge* keys = r.size_of(steps.key, 2);
  Edge* row = r.count_to(queries);
  // The last query sees every key, even if there are more new keys than queries.
  Edge* is_last = r.op("Equal", {row, r.op("Sub", {queries, r.integer(1)})});
  Edge* newest = r.unsqueeze(r.op("Where", {is_last, keys, sum_of(r, row, past)}), {0, 1, 3});
  return r.op("Where", {r.op("LessOrEqual", {r.count_to(keys), newest}),
                        steps.mask != nullptr ? steps.mask : r.real_like(0, steps.query),
                        r.real_like(std::numeric_limits<float>::lowest(), steps.query)});
}

}  // namespace turnout
