// onnxruntime's Attention, QAttention, MultiHeadAttention and DecoderMaskedMultiHeadAttention.

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/microsoft/masks.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Keys or values with their cache.
struct Cached {
  /// What the queries see, and what the next step is given.
  Edge* seen;
  Edge* present;
};

/// `past` may be null. With a `past_length`, it is a buffer of which only so many rows are in use.
Cached with_cache(GraphBuilder& g, Edge* fresh, Edge* past, Edge* past_length) {
  if (past == nullptr) return {fresh, fresh};
  if (past_length == nullptr) {
    Edge* joined = appended(g, past, fresh);
    return {joined, joined};
  }
  Edge* present = g.op("TensorScatter", {past, fresh, g.op("Expand", {past_length, g.size_of(fresh, 0)})});
  Edge* seen = leading(g, present, 2, g.op("Add", {past_length, g.size_of(fresh, 2)}));
  return {g.reshape(seen, {0, known_size(fresh, 1), 0, known_size(fresh, 3)}), present};
}

/// As a vector of one int64; null stays null.
Edge* as_length(GraphBuilder& g, Edge* x) {
  return x != nullptr ? g.reshape(g.cast(x, DataType::Int64), {1}) : nullptr;
}

/// What they all share.
struct MaskedAttention : FunctionOp {
  explicit MaskedAttention(NodeReader& node)
      : heads(node.integer("num_heads")),
        is_causal(node.integer("unidirectional", 0) == 1),
        penalty(node.real("mask_filter_value", -10000)) {
    if (node.real("scale", 0) != 0) scale = node.real("scale");
  }

  /// `allowed` is null, or the keys that are no padding. `past` is null, or the length of the cache that `steps.key`
  /// begins with.
  Attended attend_masked(GraphBuilder& g, AttentionSteps steps, Edge* allowed, Edge* bias, Edge* past) const {
    steps.scale = scale;
    if (allowed != nullptr) steps.mask = padding_mask(g, allowed, penalty, steps.query);
    if (is_causal) steps.mask = with_causal_mask(g, steps, past);
    steps.mask = sum_of(g, bias, steps.mask);
    return attend(g, steps);
  }

  int64_t heads;
  bool is_causal;
  float penalty;
  std::optional<float> scale;
};

struct ProjectedAttention : MaskedAttention {
  enum Input : size_t { Data, Weights, Bias, Mask, Past, ScoreBias, PastLength };

  explicit ProjectedAttention(NodeReader& node, bool takes_past_length = true)
      : MaskedAttention(node),
        widths(node.integers("qkv_hidden_sizes")),
        shares_buffer(node.flag("past_present_share_buffer")) {
    require(!node.flag("do_rotary"), ErrorCode::NotImplemented, "do_rotary is not supported");
    require(!shares_buffer || (takes_past_length && node.has_input(Past) && node.has_input(PastLength)),
            ErrorCode::InvalidGraph, "past_present_share_buffer needs the inputs past and past_sequence_length");
    require(widths.empty() || widths.size() == 3, ErrorCode::InvalidGraph, "qkv_hidden_sizes must have three entries");
  }

  Traits traits() const override { return {.shape_inputs = shares_buffer ? 1U << PastLength : 0}; }

  using Columns = FunctionRef<Edge*(Edge*)>;
  /// The data times those columns of the weights.
  virtual Edge* multiply(GraphBuilder& g, Columns columns) const {
    return g.op("MatMul", {g.input(Data), columns(g.input(Weights))});
  }

  /// Three products, so that the fused attention reads each in place.
  Edge* project(GraphBuilder& g, size_t part) const {
    const GraphBuilder::Integers sizes =
        widths.empty() ? GraphBuilder::Integers(3, known_size(g.input(Weights), 1) / 3) : widths;
    int64_t begin = 0;
    for (size_t i = 0; i < part; ++i) begin = checked_add(begin, sizes[i]);
    const auto columns = [&](Edge* x) {
      return x != nullptr ? g.slice(x, -1, begin, checked_add(begin, sizes[part])) : x;
    };
    return split_heads(g, sum_of(g, multiply(g, columns), columns(g.input(Bias))), heads);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return attend_projected(g, g.input(Mask), g.input(Past), g.input(ScoreBias));
  }

  std::vector<Edge*> attend_projected(GraphBuilder& g, Edge* mask, Edge* past, Edge* score_bias) const {
    Edge* length = shares_buffer ? as_length(g, g.input(PastLength)) : nullptr;
    const auto cached = [&](int64_t part) {
      return with_cache(g, project(g, part), past != nullptr ? g.op("Gather", {past, g.integer(part - 1)}) : past,
                        length);
    };
    Edge* query = project(g, 0);
    const Cached key = cached(1);
    const Cached value = cached(2);
    if (past != nullptr && length == nullptr) length = g.size_of(past, 3);
    const AttentionSteps steps = {query, key.seen, value.seen};
    Edge* allowed = mask != nullptr ? unpadded_keys(g, mask, steps, true) : nullptr;
    return {
        attend_masked(g, steps, allowed, score_bias, length).output,
        g.wants_output(1) ? g.concat({g.unsqueeze(key.present, {0}), g.unsqueeze(value.present, {0})}, 0) : nullptr};
  }

  std::vector<int64_t> widths;
  bool shares_buffer;
};

struct QuantizedAttention final : ProjectedAttention {
  enum QuantizedInput : size_t { DataScale = 3, WeightScale, MaskIndex, DataZeroPoint, WeightZeroPoint, PastState };

  explicit QuantizedAttention(NodeReader& node) : ProjectedAttention(node, false) {}

  void declare_types(Inference& node) const override {
    for (const size_t output : {0, 1}) node.set_type(output, node.type(DataScale));
  }

  Edge* multiply(GraphBuilder& g, Columns columns) const override {
    const auto parameter = [&](size_t index) {
      Edge* x = g.input(index);
      return x == nullptr || GraphBuilder::rank_of(x) == 0 || known_size(x, -1) == 1 ? x : columns(x);
    };
    return g.op("com.microsoft.MatMulIntegerToFloat",
                {g.input(Data), columns(g.input(Weights)), g.input(DataScale), parameter(WeightScale),
                 g.input(DataZeroPoint), parameter(WeightZeroPoint)});
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return attend_projected(g, g.input(MaskIndex), g.input(PastState), nullptr);
  }
};

/// Where a node has its inputs, after the query, the key and the value.
struct HeadInputs {
  size_t bias;
  size_t mask;
  size_t score_bias;
  /// The past value and the past length follow it.
  size_t past_key;
  size_t beams;
};

struct MultiHeadAttention final : MaskedAttention {
  enum Input : size_t { Query, Key, Value };

  MultiHeadAttention(NodeReader& node, bool is_decoder_masked)
      : MaskedAttention(node), at(is_decoder_masked ? HeadInputs{10, 3, 4, 5, 9} : HeadInputs{3, 4, 5, 6, 9}) {
    const bool has_past = node.has_input(at.past_key);
    require(has_past == node.has_input(at.past_key + 1), ErrorCode::InvalidGraph,
            "past_key and past_value must be given together");
    const bool has_length = node.has_input(at.past_key + 2);
    require(!has_past || has_length || !(node.flag("past_present_share_buffer") || node.has_input(at.beams)),
            ErrorCode::InvalidGraph, "a shared cache buffer needs the input past_sequence_length");
  }

  Traits traits() const override { return {.shape_inputs = 1U << (at.past_key + 2)}; }

  /// In a beam search each cached row is read from the beam that `beams`, [batch, width, capacity], names for it.
  static Edge* along_beams(GraphBuilder& g, Edge* seen, Edge* beams, Edge* past_length) {
    require(GraphBuilder::rank_of(beams) == 3, ErrorCode::InvalidArgument,
            "cache_indirection must be [batch, beams, capacity], but is {}", to_string(GraphBuilder::shape_of(beams)));
    Edge* width = g.size_of(beams, 1);
    Edge* keys = g.size_of(seen, 2);
    Edge* own = g.reshape(g.count_to(g.size_of(seen, 0)), {-1, 1, 1, 1});
    Edge* own_beam = g.op("Mod", {own, width});
    Edge* named = g.reshape_to(g.cast(leading(g, beams, 2, keys), DataType::Int64),
                               {g.size_of(seen, 0), g.integers({1}), keys, g.integers({1})});
    // With one beam the table is not read.
    Edge* is_old = g.op("And", {g.op("Less", {g.unsqueeze(g.count_to(keys), {1}), past_length}),
                                g.op("Greater", {width, g.integer(1)})});
    Edge* beam = checked_below(g, g.op("Where", {is_old, named, own_beam}), width);
    Edge* row = g.op("Expand", {g.op("Add", {g.op("Sub", {own, own_beam}), beam}), g.op("Shape", {seen})});
    return g.reshape(g.op("GatherElements", {seen, row}), {0, known_size(seen, 1), 0, known_size(seen, 3)});
  }

  /// The query, key or value, as [batch, length, hidden] or already in heads.
  static Edge* operand(GraphBuilder& g, size_t part) {
    // Those that are left out are packed, as [batch, length, heads, parts, depth], into the last that is given.
    size_t holder = part;
    while (g.input(holder) == nullptr) --holder;
    Edge* x = g.input(holder);
    if (holder == part && GraphBuilder::rank_of(x) != 5) return x;
    require(GraphBuilder::rank_of(x) == 5, ErrorCode::InvalidArgument,
            "input {} is left out, but is not packed into another", part);
    x = g.op("Gather", {x, g.integer(static_cast<int64_t>(part - holder))}, {{"axis", 3}});
    return g.reshape(x, {0, 0, known_size(x, 2) * known_size(x, 3)});
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* parts[3] = {};
    int64_t begin = 0;
    for (size_t part = 0; part < 3; ++part) {
      Edge* x = operand(g, part);
      if (part != Query && GraphBuilder::rank_of(x) == 4) {
        parts[part] = x;
        continue;
      }
      const int64_t end = begin + known_size(x, -1);
      if (Edge* bias = g.input(at.bias)) x = g.op("Add", {x, g.slice(bias, 0, std::exchange(begin, end), end)});
      parts[part] = split_heads(g, x, heads);
    }
    Edge* past = g.input(at.past_key);
    Edge* length = past != nullptr ? as_length(g, g.input(at.past_key + 2)) : nullptr;
    const Cached key = with_cache(g, parts[Key], past, length);
    const Cached value = with_cache(g, parts[Value], g.input(at.past_key + 1), length);
    AttentionSteps steps = {parts[Query], key.seen, value.seen};
    if (length != nullptr && g.input(at.beams) != nullptr) {
      for (Edge** x : {&steps.key, &steps.value}) *x = along_beams(g, *x, g.input(at.beams), length);
    }
    if (past != nullptr && length == nullptr) length = g.size_of(past, 2);
    Edge* allowed = g.input(at.mask) != nullptr ? unpadded_keys(g, g.input(at.mask), steps, false) : nullptr;
    const Attended result = attend_masked(g, steps, allowed, g.input(at.score_bias), length);
    return {result.output, key.present, value.present, result.scores};
  }

  HeadInputs at;
};

constexpr OperatorRow kFusedAttentionOperators[] = {
    in_domain(kMicrosoftDomain, {"Attention", 1, {2, 7}, {1, 2}, make<ProjectedAttention>}),
    in_domain(kMicrosoftDomain,
              {"DecoderMaskedMultiHeadAttention", 1, {3, 11}, {1, 4}, make<MultiHeadAttention, true>}),
    in_domain(kMicrosoftDomain, {"MultiHeadAttention", 1, {1, 10}, {1, 4}, make<MultiHeadAttention, false>}),
    in_domain(kMicrosoftDomain, {"QAttention", 1, {5, 9}, {1, 2}, make<QuantizedAttention>}),
};

}  // namespace

OperatorTable microsoft_attention_operators() { return kFusedAttentionOperators; }

}  // namespace turnout
