// onnxruntime's GroupQueryAttention.
#include <limits>

#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/microsoft/cache.h"
#include "ops/registry.h"

namespace turnout {
namespace {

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
  enum ScoreOutput : int64_t { NoScores, BeforeSoftmax, AfterSoftmax };

  explicit GroupQueryAttention(NodeReader& node)
      : heads(node.integer("num_heads")),
        groups(node.integer("kv_num_heads")),
        window(node.integer("local_window_size", -1)),
        score_output(node.integer("qk_output", NoScores)),
        formats{{node, "k_quant_type", KeyScale}, {node, "v_quant_type", ValueScale}},
        softcap(std::max(node.real("softcap", 0), 0.0F)),
        epsilons{node.real("q_norm_epsilon", node.real("qk_norm_epsilon", 1e-6F)),
                 node.real("k_norm_epsilon", node.real("qk_norm_epsilon", 1e-6F))},
        is_causal(node.flag("causal", true)),
        rotates(node.flag("do_rotary")),
        is_interleaved(node.flag("rotary_interleaved")),
        is_smooth(node.integer("smooth_softmax", 0) == 1),
        slides(node.flag("sliding_window_cache")) {
    if (node.real("scale", 0) != 0) scale = node.real("scale");
    require(!slides || (window > 0 && node.has_input(PastKey)), ErrorCode::InvalidGraph,
            "sliding_window_cache needs a local_window_size and a past");
    require(is_causal || window < 0, ErrorCode::InvalidGraph, "local_window_size needs causal attention");
    const bool gives_scores = score_output == BeforeSoftmax || score_output == AfterSoftmax;
    require(gives_scores || !node.has_output(3), ErrorCode::InvalidGraph, "output_qk needs a qk_output of 1 or 2");
    require(!slides || !node.has_output(3), ErrorCode::NotImplemented,
            "output_qk is not supported with sliding_window_cache");
    require(heads > 0 && groups > 0 && heads <= INT32_MAX && groups <= heads, ErrorCode::InvalidGraph,
            "{} heads of keys cannot serve {} heads of queries", groups, heads);
    const bool is_whole = node.has_input(LastPositions) && node.has_input(TotalLength) &&
                          node.has_input(Key) == node.has_input(Value) &&
                          node.has_input(PastKey) == node.has_input(PastValue) &&
                          (!rotates || (node.has_input(Cos) && node.has_input(Sin)));
    require(is_whole, ErrorCode::InvalidGraph, "an input that it needs is left out");
  }

  Traits traits() const override { return {.shape_inputs = 1U << TotalLength}; }

  void declare_types(Inference& node) const override {
    for (const size_t part : {0, 1}) {
      node.set_type(1 + part,
                    node.has_input(PastKey) ? node.type(PastKey + part) : formats[part].stored_type(node.type(Query)));
    }
  }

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

  /// Where the tokens of this step lie. Each is [batch, 1], but `own`, which has a place for every query.
  struct Places {
    Edge* last;
    Edge* own;
    CacheStep step;
  };

  /// `limit` is the most tokens that a row may have.
  Places places_of(Recipe& r, const AttentionSteps& steps, Edge* limit) const {
    const auto column = [&](size_t index) {
      return r.reshape_to(r.cast(r.input(index), DataType::Int64), {r.size_of(steps.query, 0), r.integers({1})});
    };
    const auto plus_one = [&](Edge* x) { return r.op("Add", {x, r.integer(1)}); };
    Edge* last = column(LastPositions);
    Edge* length = r.size_of(steps.query, 2);
    // A layer that borrows another's cache has queries, but no new keys.
    Edge* queries = length;
    Edge* keys = r.size_of(steps.key, 2);
    if (r.input(QueryLengths) != nullptr) queries = keys = checked_below(r, column(QueryLengths), plus_one(keys));
    // A prompt that is shorter than the batch's longest is padded at its end.
    const auto start_of = [&](Edge* count) {
      return r.op("Max", {r.op("Sub", {plus_one(last), count}), r.integer(0)});
    };
    CacheStep step = {nullptr, start_of(keys), keys};
    Edge* held = r.input(PastKey) != nullptr ? r.size_of(r.input(PastKey), 2) : r.integers({0});
    if (slides) {
      step.oldest = oldest_resident(r, step.start, held, window);
    } else {
      // Fails if the past is too short.
      step.start = r.op("Gather", {r.count_to(plus_one(held)), step.start});
    }
    // The checks depend on this layer's cache. They come last, so that the layers share all the rest.
    return {checked_below(r, last, limit), r.op("Add", {start_of(queries), r.count_to(length)}), step};
  }

  static Edge* rotary_positions(Recipe& r, const Places& places, Edge* length, Edge* total) {
    Edge* given = r.input(Positions) != nullptr ? leading(r, r.input(Positions), 1, length) : nullptr;
    if (r.input(QueryLengths) != nullptr) {
      // The padding of a chunk may lie beyond the tables.
      Edge* is_token = r.op("LessOrEqual", {places.own, places.last});
      return r.op("Where", {is_token, given != nullptr ? given : places.own, r.integer(0)});
    }
    if (given == nullptr) return places.own;
    // Every row of a first prompt counts on from the first position.
    Edge* counted = r.op("Add", {r.slice(r.reshape(given, {-1}), 0, 0, 1), r.count_to(length)});
    return r.op("Where", {r.op("Equal", {length, total}), counted, given});
  }

  /// The bias has a column for each position, and the scores have one for each of `slots`.
  Edge* bias_at(Recipe& r, Edge* bias, Edge* slots) const {
    require(Recipe::rank_of(bias) == 4, ErrorCode::InvalidArgument, "attention_bias must have rank 4, but is {}",
            to_string(Recipe::shape_of(bias)));
    Edge* columns = r.size_of(bias, 3);
    if (!slides) {
      Edge* lacking = r.op("Sub", {r.size_of(slots, 0), columns});
      return r.op("Pad", {bias, r.concat({r.integers(Recipe::Integers(7, 0)), lacking}, 0)});
    }
    Edge* column = r.unsqueeze(r.op("Min", {slots, r.op("Sub", {columns, r.integer(1)})}), {1, 2});
    const auto for_all_rows = [&](Edge* x) {
      return r.op("Expand",
                  {x, r.concat({r.size_of(slots, 0), r.size_of(bias, 1), r.size_of(bias, 2), r.integers({1})}, 0)});
    };
    return r.op("GatherElements", {for_all_rows(bias), for_all_rows(column)}, {{"axis", 3}});
  }

  /// `slots` are the positions of the keys, as [keys] or [batch, keys]. Gives the output and the scores.
  std::pair<Edge*, Edge*> attend_within(Recipe& r, AttentionSteps steps, const Places& places, Edge* slots) const {
    Edge* position = slides ? r.unsqueeze(slots, {1, 2}) : slots;
    // A query in the padding sees what the last token sees.
    Edge* newest = r.unsqueeze(is_causal ? r.op("Min", {places.own, places.last}) : places.last, {1, 3});
    Edge* allowed = r.op("LessOrEqual", {position, newest});
    if (window > 0)
      allowed = r.op("And", {allowed, r.op("Greater", {position, r.op("Sub", {newest, r.integer(window)})})});
    steps.mask = additive_mask(r, allowed, -std::numeric_limits<float>::infinity(), steps.query);
    if (Edge* bias = r.input(ScoreBias)) steps.mask = r.op("Add", {steps.mask, bias_at(r, bias, slots)});

    const Attended result = attend(r, steps);
    Edge* zero = r.real_like(0, steps.query);
    Edge* scores = r.op("Where", {allowed, score_output == AfterSoftmax ? result.weights : result.scores, zero});
    if (window != 0) return {result.output, scores};
    // An empty window holds no key.
    return {r.op("Expand", {zero, r.op("Shape", {result.output})}), r.op("Expand", {zero, r.op("Shape", {scores})})};
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    AttentionSteps steps = {in_heads(r, Query), in_heads(r, Key), in_heads(r, Value), nullptr, scale, softcap,
                            r.input(Sink)};
    if (is_smooth && steps.sink == nullptr) steps.sink = r.real_like(0, steps.query);
    Edge* total = r.reshape(r.cast(r.input(TotalLength), DataType::Int64), {1});
    Edge* held = r.input(PastKey) != nullptr ? r.size_of(r.input(PastKey), 2) : nullptr;
    Edge* limit = held != nullptr ? r.op("Max", {total, held}) : total;
    const Places places = places_of(r, steps, limit);
    if (rotates) {
      Edge* positions = rotary_positions(r, places, r.size_of(steps.query, 2), total);
      const auto rotated = [&](Edge* x, Edge* at) {
        return rotate_by_position(r, x, at, r.input(Cos), r.input(Sin), known_size(r.input(Cos), 1), is_interleaved);
      };
      steps.query = rotated(steps.query, positions);
      steps.key = rotated(steps.key, leading(r, positions, 1, r.size_of(steps.key, 2)));
    }

    // The queries of a step may see more than a sliding cache keeps after it.
    Edge* slots =
        sum_of(r, places.step.oldest, r.count_to(slides ? r.op("Add", {held, r.size_of(steps.key, 2)}) : limit));
    Edge* kept = nullptr;
    if (slides)
      kept =
          r.op("Add", {oldest_resident(r, r.op("Add", {places.last, r.integer(1)}), held, window), r.count_to(held)});
    Edge* present[2] = {};
    for (const size_t part : {0, 1}) {
      Edge*& x = part == 0 ? steps.key : steps.value;
      Edge* past = r.input(PastKey + part);
      Edge* fresh = formats[part].encode(r, x, past);
      Edge* seen = cache_entries(r, past, fresh, places.step, slots);
      present[part] = slides ? cache_entries(r, past, fresh, places.step, kept) : seen;
      x = formats[part].decode(r, seen, x);
    }
    const auto [output, scores] = attend_within(r, steps, places, slots);
    return {output, present[0], present[1], r.wants_output(3) ? leading(r, scores, 3, total) : nullptr};
  }

  int64_t heads;
  int64_t groups;
  int64_t window;
  int64_t score_output;
  CacheFormat formats[2];
  float softcap;
  float epsilons[2];
  bool is_causal;
  bool rotates;
  bool is_interleaved;
  bool is_smooth;
  bool slides;
  std::optional<float> scale;
};

constexpr OperatorRow kDecodingOperators[] = {
    in_domain(kMicrosoftDomain, {"GroupQueryAttention", 1, {1, 17}, {1, 4}, make<GroupQueryAttention>}),
};

}  // namespace

OperatorTable microsoft_decoding_operators() { return kDecodingOperators; }

}  // namespace turnout
