// onnxruntime's operators for language models: RotaryEmbedding and GroupQueryAttention.
#include <limits>

#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// `x` is [batch, heads, length, depth], and `positions` [batch, length].
Edge* rotate_by_position(Recipe& r, Edge* x, Edge* positions, Edge* cos, Edge* sin, int64_t pairs,
                         bool is_interleaved) {
  const auto rows = [&](Edge* table) {
    return r.unsqueeze(r.slice(r.op("Gather", {table, positions}), -1, 0, pairs), {1});
  };
  return rotate_pairs(r, x, rows(cos), rows(sin), pairs, is_interleaved);
}

struct CachedRotaryEmbedding final : Composite {
  explicit CachedRotaryEmbedding(NodeReader& node)
      : heads(node.integer("num_heads", 0)),
        rotated(node.integer("rotary_embedding_dim", 0)),
        is_interleaved(node.flag("interleaved")) {
    require(!node.flag("is_packed_batching"), ErrorCode::NotImplemented, "is_packed_batching is not supported");
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.input(0);
    const bool is_merged = Recipe::rank_of(x) == 3;
    const int64_t pairs = rotated != 0 ? rotated / 2 : known_size(r.input(2), 1);
    require(pairs > 0, ErrorCode::InvalidArgument, "there is nothing to rotate");
    if (is_merged) x = split_heads(r, x, heads != 0 ? heads : known_size(x, 2) / 2 / pairs);
    Edge* positions = r.input(1);
    // One number is where every row starts.
    if (Recipe::rank_of(positions) < 2)
      positions = r.unsqueeze(r.op("Add", {r.count_to(r.size_of(x, 2)), positions}), {0});
    x = rotate_by_position(r, x, positions, r.input(2), r.input(3), pairs, is_interleaved);
    return {is_merged ? merge_heads(r, x) : x};
  }

  int64_t heads;
  int64_t rotated;
  bool is_interleaved;
};

struct GroupQueryAttention final : Composite {
  enum Input : size_t {
    Query,
    Key,
    Value,
    PastKey,
    PastValue,
    LastPositions,
    TotalLength,
    Cos,
    Sin,
    Positions,
    ScoreBias,
    Sink,
    KeyScale,
    ValueScale,
    QueryNorm,
    KeyNorm,
    QueryLengths
  };

  explicit GroupQueryAttention(NodeReader& node)
      : heads(node.integer("num_heads")),
        groups(node.integer("kv_num_heads")),
        window(node.integer("local_window_size", -1)),
        softcap(node.real("softcap", 0)),
        epsilons{node.real("q_norm_epsilon", node.real("qk_norm_epsilon", 1e-6F)),
                 node.real("k_norm_epsilon", node.real("qk_norm_epsilon", 1e-6F))},
        is_causal(node.flag("causal", true)),
        rotates(node.flag("do_rotary")),
        is_interleaved(node.flag("rotary_interleaved")),
        is_smooth(node.integer("smooth_softmax", 0) == 1) {
    if (node.real("scale", 0) != 0) scale = node.real("scale");
    require(!node.has_input(KeyScale) && !node.has_input(QueryLengths) && !node.flag("sliding_window_cache"),
            ErrorCode::NotImplemented, "quantised caches, sliding_window_cache and query_seqlens are not supported");
    require(heads > 0 && groups > 0 && heads <= INT32_MAX && groups <= heads, ErrorCode::InvalidGraph,
            "{} heads of keys cannot serve {} heads of queries", groups, heads);
    const bool is_whole = node.has_input(LastPositions) && node.has_input(TotalLength) &&
                          node.has_input(Key) == node.has_input(Value) &&
                          node.has_input(PastKey) == node.has_input(PastValue) &&
                          (!rotates || (node.has_input(Cos) && node.has_input(Sin)));
    require(is_whole, ErrorCode::InvalidGraph, "an input that it needs is left out");
  }

  Traits traits() const override { return {.shape_inputs = 1U << TotalLength}; }

  Edge* in_heads(Recipe& r, size_t part) const {
    Edge* x = r.input(part);
    if (r.input(Key) == nullptr) {
      const int64_t depth = known_size(r.input(Query), -1) / (heads + 2 * groups);
      const int64_t bounds[] = {0, heads, heads + groups, heads + 2 * groups};
      x = r.slice(r.input(Query), -1, bounds[part] * depth, bounds[part + 1] * depth);
    }
    x = split_heads(r, x, part == Query ? heads : groups);
    Edge* weight = part != Value ? r.input(QueryNorm + part) : nullptr;
    return weight != nullptr ? r.op("RMSNormalization", {x, weight}, {{"epsilon", epsilons[part]}}) : x;
  }

  /// Each row of the batch has its new entries at a place of its own, so the cache is gathered from the old one, the
  /// new entries and a row of zeros. `start` is [batch, 1], and `slots` counts the places of the result.
  Edge* updated_cache(Recipe& r, Edge* past, Edge* fresh, Edge* start, Edge* slots) const {
    const int64_t depth = known_size(fresh, 3);
    Edge* old_count = past != nullptr ? r.size_of(past, 2) : r.integers({0});
    Edge* count = r.op("Add", {old_count, r.size_of(fresh, 2)});
    Edge* zeros =
        r.op("Expand", {r.real_like(0, fresh), r.concat({r.size_of(fresh, 0), r.integers({groups, 1, depth})}, 0)});
    Edge* pool = r.concat(past != nullptr ? std::vector{past, fresh, zeros} : std::vector{fresh, zeros}, 2);

    Edge* among_new = r.op("Add", {r.op("Sub", {slots, start}), old_count});
    Edge* source = r.op("Min", {r.op("Where", {r.op("Less", {slots, start}), slots, among_new}), count});
    Edge* head = r.reshape(r.count_to(r.op("Mul", {r.size_of(fresh, 0), r.integers({groups})})), {-1, groups, 1});
    Edge* row = r.op("Add", {r.op("Mul", {head, r.op("Add", {count, r.integer(1)})}), r.unsqueeze(source, {1})});
    return r.op("Gather", {r.reshape(pool, {-1, depth}), row});
  }

  /// `own` is each query's place, as [batch, length].
  Edge* allowed(Recipe& r, Edge* slots, Edge* own, Edge* last) const {
    Edge* newest = r.unsqueeze(is_causal ? r.op("Min", {own, last}) : last, {1, 3});
    Edge* result = r.op("LessOrEqual", {slots, newest});
    return window < 0 ? result
                      : r.op("And", {result, r.op("Greater", {slots, r.op("Sub", {newest, r.integer(window)})})});
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    AttentionSteps steps = {in_heads(r, Query), in_heads(r, Key), in_heads(r, Value), nullptr, scale, softcap,
                            r.input(Sink)};
    if (is_smooth && steps.sink == nullptr) steps.sink = r.real_like(0, steps.query);
    Edge* length = r.size_of(steps.query, 2);
    Edge* last = r.reshape(r.cast(r.input(LastPositions), DataType::Int64), {-1, 1});
    // A prompt that is shorter than the batch's longest is padded at its end.
    Edge* start = r.op("Max", {r.op("Sub", {r.op("Add", {last, r.integer(1)}), length}), r.integer(0)});
    Edge* own = r.op("Add", {start, r.count_to(length)});
    if (rotates) {
      Edge* positions = r.input(Positions) != nullptr ? r.input(Positions) : own;
      for (Edge** x : {&steps.query, &steps.key})
        *x = rotate_by_position(r, *x, positions, r.input(Cos), r.input(Sin), known_size(r.input(Cos), 1),
                                is_interleaved);
    }

    Edge* capacity = r.reshape(r.cast(r.input(TotalLength), DataType::Int64), {1});
    if (r.input(PastKey) != nullptr) capacity = r.op("Max", {capacity, r.size_of(r.input(PastKey), 2)});
    Edge* slots = r.count_to(capacity);
    steps.key = updated_cache(r, r.input(PastKey), steps.key, start, slots);
    steps.value = updated_cache(r, r.input(PastValue), steps.value, start, slots);
    steps.mask = additive_mask(r, allowed(r, slots, own, last), -std::numeric_limits<float>::infinity(), steps.query);
    if (Edge* bias = r.input(ScoreBias)) {
      Edge* lacking = r.op("Sub", {capacity, r.size_of(bias, 3)});
      steps.mask =
          r.op("Add", {steps.mask, r.op("Pad", {bias, r.concat({r.integers(Recipe::Integers(7, 0)), lacking}, 0)})});
    }
    return {attend(r, steps), steps.key, steps.value};
  }

  int64_t heads;
  int64_t groups;
  int64_t window;
  float softcap;
  float epsilons[2];
  bool is_causal;
  bool rotates;
  bool is_interleaved;
  bool is_smooth;
  std::optional<float> scale;
};

constexpr OperatorRow kDecodingOperators[] = {
    in_domain(kMicrosoftDomain, {"GroupQueryAttention", 1, {1, 17}, {1, 4}, make<GroupQueryAttention>}),
    in_domain(kMicrosoftDomain, {"RotaryEmbedding", 1, 4, 1, make<CachedRotaryEmbedding>}),
};

}  // namespace

OperatorTable microsoft_decoding_operators() { return kDecodingOperators; }

}  // namespace turnout
