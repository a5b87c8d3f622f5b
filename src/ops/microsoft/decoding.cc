// onnxruntime's GroupQueryAttention.
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/attention/fused.h"
#include "ops/microsoft/cache.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct GroupQueryAttention final : FunctionOp {
  using enum CachedAttention::Input;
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

  std::optional<size_t> updated_input(size_t output) const override {
    return !slides && (output == 1 || output == 2) ? std::optional(PastKey + output - 1) : std::nullopt;
  }

  bool has_fused_form(const Node& node) const override {
    for (const size_t part : {0, 1}) {
      const Edge* past = node.input(PastKey + part);
      if (past != nullptr && !formats[part].can_hold(past->fact.type, node.input(Query)->fact.type)) return false;
    }
    for (const size_t index :
         {Query, Key, Value, Cos, Sin, ScoreBias, Sink, KeyScale, ValueScale, QueryNorm, KeyNorm}) {
      if (node.input(index) != nullptr && !is_float_or_half(node.input(index)->fact.type)) return false;
    }
    return !slides && window != 0 && node.output(3) == nullptr;
  }

  std::vector<Edge*> attend_at_once(GraphBuilder& g) const {
    const auto op = std::make_shared<CachedAttention>();
    op->heads = heads;
    op->groups = groups;
    op->head_size = known_size(g.input(Query), -1) / (heads + (g.input(Key) != nullptr ? 0 : 2 * groups));
    op->window = window;
    op->scale = scale.value_or(1 / std::sqrt(static_cast<float>(op->head_size)));
    op->softcap = softcap;
    op->is_causal = is_causal;
    op->rotates = rotates;
    op->is_interleaved = is_interleaved;
    op->is_smooth = is_smooth;
    op->gives_present = g.wants_output(1) || g.wants_output(2);
    std::vector<Edge*> inputs;
    for (size_t index = 0; index < MinCapacity; ++index) inputs.push_back(g.input(index));
    inputs.push_back(g.input(TotalLength));
    for (const size_t part : {0, 1}) {
      const Edge* past = g.input(PastKey + part);
      op->epsilons[part] = epsilons[part];
      op->cache_types[part] = past != nullptr ? past->fact.type : formats[part].stored_type(g.input(Query)->fact.type);
    }
    return g.fused(3, op, std::move(inputs));
  }

  void declare_types(Inference& node) const override {
    for (const size_t part : {0, 1}) {
      node.set_type(1 + part,
                    node.has_input(PastKey) ? node.type(PastKey + part) : formats[part].stored_type(node.type(Query)));
    }
  }

  Edge* in_heads(GraphBuilder& g, size_t part) const {
    Edge* x = g.input(part);
    if (g.input(Key) == nullptr) {
      const int64_t depth = known_size(g.input(Query), -1) / (heads + 2 * groups);
      const int64_t bounds[] = {0, heads, heads + groups, heads + 2 * groups};
      x = g.slice(g.input(Query), -1, bounds[part] * depth, bounds[part + 1] * depth);
    }
    x = split_heads(g, x, part == Query ? heads : groups);
    Edge* weight = part != Value ? g.input(QueryNorm + part) : nullptr;
    return weight != nullptr ? g.op("RMSNormalization", {x, weight}, {{"epsilon", epsilons[part]}}) : x;
  }

  /// Where the tokens of this step lie. Each is [batch, 1], but `own`, which has a place for every query.
  struct Places {
    Edge* last;
    Edge* own;
    CacheStep step;
  };

  /// `limit` is the most tokens that a row may have.
  Places places_of(GraphBuilder& g, const AttentionSteps& steps, Edge* limit) const {
    const auto column = [&](size_t index) {
      return g.reshape_to(g.cast(g.input(index), DataType::Int64), {g.size_of(steps.query, 0), g.integers({1})});
    };
    const auto plus_one = [&](Edge* x) { return g.op("Add", {x, g.integer(1)}); };
    Edge* last = column(LastPositions);
    Edge* length = g.size_of(steps.query, 2);
    // A layer that borrows another's cache has queries, but no new keys.
    Edge* queries = length;
    Edge* keys = g.size_of(steps.key, 2);
    if (g.input(QueryLengths) != nullptr) queries = keys = checked_below(g, column(QueryLengths), plus_one(keys));
    // A prompt that is shorter than the batch's longest is padded at its end.
    const auto start_of = [&](Edge* count) {
      return g.op("Max", {g.op("Sub", {plus_one(last), count}), g.integer(0)});
    };
    CacheStep step = {nullptr, start_of(keys), keys};
    Edge* held = g.input(PastKey) != nullptr ? g.size_of(g.input(PastKey), 2) : g.integers({0});
    if (slides) {
      step.oldest = oldest_resident(g, step.start, held, window);
    } else {
      // Fails if the past is too short.
      step.start = g.op("Gather", {g.count_to(plus_one(held)), step.start});
    }
    // The checks depend on this layer's cache. They come last, so that the layers share all the rest.
    return {checked_below(g, last, limit), g.op("Add", {start_of(queries), g.count_to(length)}), step};
  }

  static Edge* rotary_positions(GraphBuilder& g, const Places& places, Edge* length, Edge* total) {
    Edge* given = g.input(Positions) != nullptr ? leading(g, g.input(Positions), 1, length) : nullptr;
    if (g.input(QueryLengths) != nullptr) {
      // The padding of a chunk may lie beyond the tables.
      Edge* is_token = g.op("LessOrEqual", {places.own, places.last});
      return g.op("Where", {is_token, given != nullptr ? given : places.own, g.integer(0)});
    }
    if (given == nullptr) return places.own;
    // Every row of a first prompt counts on from the first position.
    Edge* counted = g.op("Add", {g.slice(g.reshape(given, {-1}), 0, 0, 1), g.count_to(length)});
    return g.op("Where", {g.op("Equal", {length, total}), counted, given});
  }

  /// The bias has a column for each position, and the scores have one for each of `slots`.
  Edge* bias_at(GraphBuilder& g, Edge* bias, Edge* slots) const {
    require(GraphBuilder::rank_of(bias) == 4, ErrorCode::InvalidArgument, "attention_bias must have rank 4, but is {}",
            to_string(GraphBuilder::shape_of(bias)));
    Edge* columns = g.size_of(bias, 3);
    if (!slides) {
      Edge* lacking = g.op("Sub", {g.size_of(slots, 0), columns});
      return g.op("Pad", {bias, g.concat({g.integers(GraphBuilder::Integers(7, 0)), lacking}, 0)});
    }
    Edge* column = g.unsqueeze(g.op("Min", {slots, g.op("Sub", {columns, g.integer(1)})}), {1, 2});
    const auto for_all_rows = [&](Edge* x) {
      return g.op("Expand",
                  {x, g.concat({g.size_of(slots, 0), g.size_of(bias, 1), g.size_of(bias, 2), g.integers({1})}, 0)});
    };
    return g.op("GatherElements", {for_all_rows(bias), for_all_rows(column)}, {{"axis", 3}});
  }

  /// `slots` are the positions of the keys, as [keys] or [batch, keys]. Gives the output and the scores.
  std::pair<Edge*, Edge*> attend_within(GraphBuilder& g, AttentionSteps steps, const Places& places,
                                        Edge* slots) const {
    Edge* position = slides ? g.unsqueeze(slots, {1, 2}) : slots;
    // A query in the padding sees what the last token sees.
    Edge* newest = g.unsqueeze(is_causal ? g.op("Min", {places.own, places.last}) : places.last, {1, 3});
    Edge* allowed = g.op("LessOrEqual", {position, newest});
    if (window > 0)
      allowed = g.op("And", {allowed, g.op("Greater", {position, g.op("Sub", {newest, g.integer(window)})})});
    steps.mask = additive_mask(g, allowed, -std::numeric_limits<float>::infinity(), steps.query);
    if (Edge* bias = g.input(ScoreBias)) steps.mask = g.op("Add", {steps.mask, bias_at(g, bias, slots)});

    const Attended result = attend(g, steps);
    Edge* zero = g.real_like(0, steps.query);
    Edge* scores = g.op("Where", {allowed, score_output == AfterSoftmax ? result.weights : result.scores, zero});
    if (window != 0) return {result.output, scores};
    // An empty window holds no key.
    return {g.op("Expand", {zero, g.op("Shape", {result.output})}), g.op("Expand", {zero, g.op("Shape", {scores})})};
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    if (g.fuses()) return attend_at_once(g);
    AttentionSteps steps = {in_heads(g, Query), in_heads(g, Key), in_heads(g, Value), nullptr, scale, softcap,
                            g.input(Sink)};
    if (is_smooth && steps.sink == nullptr) steps.sink = g.real_like(0, steps.query);
    Edge* total = g.reshape(g.cast(g.input(TotalLength), DataType::Int64), {1});
    Edge* held = g.input(PastKey) != nullptr ? g.size_of(g.input(PastKey), 2) : nullptr;
    Edge* limit = held != nullptr ? g.op("Max", {total, held}) : total;
    const Places places = places_of(g, steps, limit);
    if (rotates) {
      Edge* positions = rotary_positions(g, places, g.size_of(steps.query, 2), total);
      const auto rotated = [&](Edge* x, Edge* at) {
        return rotate_by_position(g, x, at, g.input(Cos), g.input(Sin), known_size(g.input(Cos), 1), is_interleaved);
      };
      steps.query = rotated(steps.query, positions);
      steps.key = rotated(steps.key, leading(g, positions, 1, g.size_of(steps.key, 2)));
    }

    // The queries of a step may see more than a sliding cache keeps after it.
    Edge* slots =
        sum_of(g, places.step.oldest, g.count_to(slides ? g.op("Add", {held, g.size_of(steps.key, 2)}) : limit));
    Edge* kept = nullptr;
    if (slides)
      kept =
          g.op("Add", {oldest_resident(g, g.op("Add", {places.last, g.integer(1)}), held, window), g.count_to(held)});
    Edge* present[2] = {};
    for (const size_t part : {0, 1}) {
      Edge*& x = part == 0 ? steps.key : steps.value;
      Edge* past = g.input(PastKey + part);
      Edge* fresh = formats[part].encode(g, x, past);
      Edge* seen = cache_entries(g, past, fresh, places.step, slots);
      present[part] = slides ? cache_entries(g, past, fresh, places.step, kept) : seen;
      x = formats[part].decode(g, seen, x);
    }
    const auto [output, scores] = attend_within(g, steps, places, slots);
    return {output, present[0], present[1], g.wants_output(3) ? leading(g, scores, 3, total) : nullptr};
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
