// onnxruntime's Attention, QAttention and MultiHeadAttention.
#include <limits>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// What the two share.
struct MaskedAttention : Composite {
  explicit MaskedAttention(NodeReader& node)
      : heads(node.integer("num_heads")),
        is_causal(node.flag("unidirectional")),
        penalty(node.real("mask_filter_value", -10000)) {
    if (node.real("scale", 0) != 0) scale = node.real("scale");
  }

  /// A vector holds each row's end, and then perhaps each row's start.
  static Edge* between_bounds(Recipe& r, Edge* bounds, Edge* key) {
    Edge* batch = r.size_of(key, 0);
    Edge* both = r.concat({r.cast(bounds, DataType::Int64), r.op("Expand", {r.integer(0), batch})}, 0);
    const auto column = [&](Edge* begin) {
      return r.unsqueeze(r.op("Slice", {both, begin, r.op("Add", {begin, batch})}), {1, 2, 3});
    };
    Edge* position = r.count_to(r.size_of(key, 2));
    return r.op("And",
                {r.op("Less", {position, column(r.integers({0}))}), r.op("GreaterOrEqual", {position, column(batch)})});
  }

  static Edge* allowed_by(Recipe& r, Edge* mask, const AttentionSteps& steps) {
    const int64_t rank = Recipe::rank_of(mask);
    require(rank >= 1 && rank <= 4, ErrorCode::InvalidArgument, "the mask has rank {}", rank);
    if (rank == 1) return between_bounds(r, mask, steps.key);
    if (rank == 4) {
      Edge* keys = r.size_of(steps.key, 2);
      Edge* first = r.concat({r.op("Sub", {keys, r.size_of(steps.query, 2)}), r.integers({0})}, 0);
      mask = r.op("Slice", {mask, first, r.concat({keys, keys}, 0), r.integers({2, 3})});
    } else {
      mask = rank == 2 ? r.unsqueeze(mask, {1, 2}) : r.unsqueeze(mask, {1});
    }
    return r.op("Greater", {mask, r.real_like(0, mask)});
  }

  /// `past` is null, or the length of the cache that `steps.key` begins with.
  Edge* attend_masked(Recipe& r, AttentionSteps steps, Edge* mask, Edge* bias, Edge* past) const {
    steps.scale = scale;
    steps.mask =
        sum_of(r, bias, mask != nullptr ? additive_mask(r, allowed_by(r, mask, steps), penalty, steps.query) : nullptr);
    if (is_causal) {
      Edge* own = r.unsqueeze(sum_of(r, r.count_to(r.size_of(steps.query, 2)), past), {0, 1, 3});
      Edge* allowed = r.op("LessOrEqual", {r.count_to(r.size_of(steps.key, 2)), own});
      steps.mask =
          sum_of(r, steps.mask, additive_mask(r, allowed, -std::numeric_limits<float>::infinity(), steps.query));
    }
    return attend(r, steps);
  }

  int64_t heads;
  bool is_causal;
  float penalty;
  std::optional<float> scale;
};

struct ProjectedAttention : MaskedAttention {
  enum Input : size_t { Data, Weights, Bias, Mask, Past, ScoreBias };

  explicit ProjectedAttention(NodeReader& node) : MaskedAttention(node), widths(node.integers("qkv_hidden_sizes")) {
    require(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"), ErrorCode::NotImplemented,
            "do_rotary and past_present_share_buffer are not supported");
    require(widths.empty() || widths.size() == 3, ErrorCode::InvalidGraph, "qkv_hidden_sizes must have three entries");
  }

  using Columns = FunctionRef<Edge*(Edge*)>;
  /// The data times those columns of the weights.
  virtual Edge* multiply(Recipe& r, Columns columns) const {
    return r.op("MatMul", {r.input(Data), columns(r.input(Weights))});
  }

  /// Three products, so that the fused attention reads each in place.
  Edge* project(Recipe& r, size_t part) const {
    const Recipe::Integers sizes = widths.empty() ? Recipe::Integers(3, known_size(r.input(Weights), 1) / 3) : widths;
    int64_t begin = 0;
    for (size_t i = 0; i < part; ++i) begin = checked_add(begin, sizes[i]);
    const auto columns = [&](Edge* x) {
      return x != nullptr ? r.slice(x, -1, begin, checked_add(begin, sizes[part])) : x;
    };
    return split_heads(r, sum_of(r, multiply(r, columns), columns(r.input(Bias))), heads);
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    return attend_projected(r, r.input(Mask), r.input(Past), r.input(ScoreBias));
  }

  std::vector<Edge*> attend_projected(Recipe& r, Edge* mask, Edge* past, Edge* score_bias) const {
    AttentionSteps steps = {project(r, 0), project(r, 1), project(r, 2)};
    if (past != nullptr) {
      steps.key = r.concat({r.op("Gather", {past, r.integer(0)}), steps.key}, 2);
      steps.value = r.concat({r.op("Gather", {past, r.integer(1)}), steps.value}, 2);
    }
    return {attend_masked(r, steps, mask, score_bias, past != nullptr ? r.size_of(past, 3) : nullptr),
            r.wants_output(1) ? r.concat({r.unsqueeze(steps.key, {0}), r.unsqueeze(steps.value, {0})}, 0) : nullptr};
  }

  std::vector<int64_t> widths;
};

struct QuantizedAttention final : ProjectedAttention {
  enum QuantizedInput : size_t { DataScale = 3, WeightScale, MaskIndex, DataZeroPoint, WeightZeroPoint, PastState };

  using ProjectedAttention::ProjectedAttention;

  void declare_types(Inference& node) const override {
    for (const size_t output : {0, 1}) node.set_type(output, node.type(DataScale));
  }

  Edge* multiply(Recipe& r, Columns columns) const override {
    const auto parameter = [&](size_t index) {
      Edge* x = r.input(index);
      return x == nullptr || Recipe::rank_of(x) == 0 || known_size(x, -1) == 1 ? x : columns(x);
    };
    return r.op("com.microsoft.MatMulIntegerToFloat",
                {r.input(Data), columns(r.input(Weights)), r.input(DataScale), parameter(WeightScale),
                 r.input(DataZeroPoint), parameter(WeightZeroPoint)});
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    return attend_projected(r, r.input(MaskIndex), r.input(PastState), nullptr);
  }
};

struct MultiHeadAttention final : MaskedAttention {
  enum Input : size_t { Query, Key, Value, Bias, Mask, ScoreBias, PastKey, PastValue, PastLength, Beams };

  explicit MultiHeadAttention(NodeReader& node) : MaskedAttention(node) {
    require(!node.has_input(PastLength) && !node.has_input(Beams), ErrorCode::NotImplemented,
            "a shared cache buffer is not supported");
    require(node.has_input(PastKey) == node.has_input(PastValue), ErrorCode::InvalidGraph,
            "past_key and past_value must be given together");
  }

  /// The query, key or value, as [batch, length, hidden] or already in heads.
  static Edge* operand(Recipe& r, size_t part) {
    // Those that are left out are packed, as [batch, length, heads, parts, depth], into the last that is given.
    size_t holder = part;
    while (r.input(holder) == nullptr) --holder;
    Edge* x = r.input(holder);
    if (holder == part && Recipe::rank_of(x) != 5) return x;
    require(Recipe::rank_of(x) == 5, ErrorCode::InvalidArgument, "input {} is left out, but is not packed into another",
            part);
    x = r.op("Gather", {x, r.integer(static_cast<int64_t>(part - holder))}, {{"axis", 3}});
    return r.reshape(x, {0, 0, known_size(x, 2) * known_size(x, 3)});
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* parts[3] = {};
    int64_t begin = 0;
    for (size_t part = 0; part < 3; ++part) {
      Edge* x = operand(r, part);
      if (part != Query && Recipe::rank_of(x) == 4) {
        parts[part] = x;
        continue;
      }
      const int64_t end = begin + known_size(x, -1);
      if (r.input(Bias) != nullptr) x = r.op("Add", {x, r.slice(r.input(Bias), 0, std::exchange(begin, end), end)});
      parts[part] = split_heads(r, x, heads);
    }
    AttentionSteps steps = {parts[Query], parts[Key], parts[Value]};
    Edge* past = r.input(PastKey);
    if (past != nullptr) {
      steps.key = r.concat({past, steps.key}, 2);
      steps.value = r.concat({r.input(PastValue), steps.value}, 2);
    }
    return {attend_masked(r, steps, r.input(Mask), r.input(ScoreBias), past != nullptr ? r.size_of(past, 2) : nullptr),
            steps.key, steps.value};
  }
};

constexpr OperatorRow kFusedAttentionOperators[] = {
    in_domain(kMicrosoftDomain, {"Attention", 1, {2, 7}, {1, 2}, make<ProjectedAttention>}),
    in_domain(kMicrosoftDomain, {"MultiHeadAttention", 1, {1, 10}, {1, 4}, make<MultiHeadAttention>}),
    in_domain(kMicrosoftDomain, {"QAttention", 1, {5, 9}, {1, 2}, make<QuantizedAttention>}),
};

}  // namespace

OperatorTable microsoft_attention_operators() { return kFusedAttentionOperators; }

}  // namespace turnout
