#include <cmath>
#include <limits>

#include "ops/attention/attention_steps.h"
#include "ops/attention/fused.h"
#include "ops/common/checks.h"
#include "ops/region_function_op.h"
#include "ops/registry.h"

namespace turnout {
namespace {

constexpr float kMaskedOut = -std::numeric_limits<float>::infinity();

void require_rank_four(const Edge* x) {
  if (!x->fact.shape || x->fact.has_rank(4)) return;
  fail(ErrorCode::InvalidArgument, "expected [batch, heads, length, depth], got {}", to_string(*x->fact.shape));
}

void require_real(const Edge* x) {
  require(is_floating(x->fact.type), ErrorCode::InvalidGraph, "it cannot take {}", type_name(x->fact.type));
}

std::optional<float> read_scale(const NodeReader& node) {
  return node.has("scale") ? std::optional(node.real("scale")) : std::nullopt;
}

/// scale * Q K^T, for a key that is transposed already. Each side takes the scale's root, so halves do not overflow.
Edge* scaled_scores(GraphBuilder& g, Edge* query, Edge* key, std::optional<float> scale) {
  const Dim depth = query->fact.shape && !query->fact.shape->empty() ? query->fact.shape->back() : Dim::fresh();
  Edge* root = nullptr;
  if (scale || depth.is_constant()) {
    const double factor = scale ? std::fabs(*scale) : 1 / std::sqrt(static_cast<double>(depth.value()));
    root = g.constant(make_scalar(std::sqrt(factor)));
  } else {
    root = g.op("Pow", {g.cast(g.size_of(query, -1), DataType::Float64), g.real(-0.25F)});
  }
  root = g.cast(root, query->fact.type);
  Edge* signed_root = scale.value_or(0) < 0 ? g.op("Neg", {root}) : root;
  return g.op("MatMul", {g.op("Mul", {query, signed_root}), g.op("Mul", {key, root})});
}

struct Attention final : FunctionOp {
  enum Input : size_t { Query, Key, Value, Mask, PastKey, PastValue, Lengths };
  /// The step after which the scores are given out.
  enum Stage : int64_t { Product, Capped, Masked, Weights };

  explicit Attention(NodeReader& node)
      : query_heads(node.integer("q_num_heads", 0)),
        key_heads(node.integer("kv_num_heads", 0)),
        scale(read_scale(node)),
        softcap(node.real("softcap", 0.0F)),
        is_causal(node.flag("is_causal")),
        left_window(node.integer("left_window_size", -1)),
        right_window(node.integer("right_window_size", -1)),
        shown_stage(node.integer("qk_matmul_output_mode", Product)),
        needs_doubles(node.data_type("softmax_precision", DataType::Float32) == DataType::Float64),
        broadcasts_mask_column(node.opset() < 24) {
    require(left_window >= -1 && right_window >= -1, ErrorCode::InvalidGraph, "a window's size may not be below -1");
    require(shown_stage >= Product && shown_stage <= Weights, ErrorCode::InvalidGraph,
            "qk_matmul_output_mode must be from 0 to 3, but is {}", shown_stage);
    require(node.has_input(PastKey) == node.has_input(PastValue), ErrorCode::InvalidGraph,
            "past_key and past_value must be given together");
    require(!node.has_input(PastKey) || !node.has_input(Lengths), ErrorCode::InvalidGraph,
            "nonpad_kv_seqlen cannot be given with past_key");
  }

  /// The caller's mask: additive, of rank four, and as long as the keys.
  Edge* given_mask(GraphBuilder& g, Edge* query, Edge* key, int64_t key_axis = 2) const {
    Edge* mask = g.input(Mask);
    if (mask == nullptr) return nullptr;
    require(GraphBuilder::rank_of(mask) <= 4, ErrorCode::InvalidArgument, "the mask may have at most rank 4");
    const bool is_scalar = GraphBuilder::rank_of(mask) == 0;
    mask =
        mask->fact.type == DataType::Bool ? additive_mask(g, mask, kMaskedOut, query) : g.cast(mask, query->fact.type);
    if (GraphBuilder::rank_of(mask) < 4) mask = g.unsqueeze(mask, first_axes(4 - GraphBuilder::rank_of(mask)));
    const Dims& shape = GraphBuilder::shape_of(mask);
    for (size_t axis = 0; axis < 3; ++axis) {
      if (provably_differ(shape[axis], 1))
        require_equal(shape[axis], GraphBuilder::shape_of(query)[axis], "the sizes of mask and query");
    }
    if (is_scalar || shape[3] == GraphBuilder::shape_of(key)[key_axis] || (broadcasts_mask_column && shape[3] == 1))
      return mask;
    Edge* zero = g.integers({0});
    Edge* missing = g.op("Max", {g.op("Sub", {g.size_of(key, key_axis), g.size_of(mask, 3)}), zero});
    if (broadcasts_mask_column)
      missing = g.op("Where", {g.op("Equal", {g.size_of(mask, 3), g.integers({1})}), zero, missing});
    return g.op("Pad", {mask, g.concat({zero, missing}, 0), g.real_like(kMaskedOut, query), g.integers({3})});
  }

  /// What causality, the window and the lengths forbid.
  Edge* positional_mask(GraphBuilder& g, Edge* query, Edge* key) const {
    Edge* columns = g.reshape_to(g.count_to(g.size_of(key, 2)), {g.integers({1, 1, 1}), g.size_of(key, 2)});
    Edge* rows = g.unsqueeze(g.count_to(g.size_of(query, 2)), {1});
    Edge* allowed = nullptr;
    const auto restrict_to = [&](Edge* test) { allowed = allowed != nullptr ? g.op("And", {allowed, test}) : test; };
    if (g.input(PastKey) != nullptr) rows = g.op("Add", {rows, g.size_of(g.input(PastKey), 2)});
    if (g.input(Lengths) != nullptr) {
      Edge* lengths = g.reshape_to(g.input(Lengths), {g.size_of(query, 0), g.integers({1, 1, 1})});
      rows = g.op("Add", {rows, g.op("Sub", {lengths, g.size_of(query, 2)})});
      restrict_to(g.op("Less", {columns, lengths}));
    }
    // No sequence is this long, and sums with it do not overflow.
    const auto bound = [&](int64_t size) { return g.integer(std::min(size, int64_t{1} << 48)); };
    if (is_causal || right_window >= 0)
      restrict_to(g.op("LessOrEqual", {columns, g.op("Add", {rows, bound(is_causal ? 0 : right_window)})}));
    if (left_window >= 0) restrict_to(g.op("GreaterOrEqual", {columns, g.op("Sub", {rows, bound(left_window)})}));
    return allowed != nullptr ? additive_mask(g, allowed, kMaskedOut, query) : nullptr;
  }

  /// A flag for each query that may see no key; null if there can be none.
  Edge* blind_rows(GraphBuilder& g, Edge* mask) const {
    if (g.input(Mask) == nullptr && g.input(Lengths) == nullptr && left_window < 0) return nullptr;
    return g.op("Equal", {g.op("ReduceMax", {mask, g.integers({-1})}), g.real_like(kMaskedOut, mask)});
  }

  /// An encoder's is better off in parts, which fuse with the transposes round it.
  bool has_fused_form(const Node& node) const override {
    const auto is_plain = [&node](size_t index) { return is_float_or_half(node.input(index)->fact.type); };
    if (!is_plain(Query) || !is_plain(Key) || !is_plain(Value) || needs_doubles || node.output(3) != nullptr)
      return false;
    const Fact& query = node.input(Query)->fact;
    const Fact& key = node.input(Key)->fact;
    const bool is_grouped =
        query.has_rank(4) && key.has_rank(4) ? (*query.shape)[1] != (*key.shape)[1] : query_heads != key_heads;
    return is_grouped || is_causal || left_window >= 0 || right_window >= 0 || node.input(PastKey) != nullptr ||
           node.input(Lengths) != nullptr;
  }

  Edge* attend_at_once(GraphBuilder& g, Edge* query, Edge* key, Edge* value) const {
    const auto op = std::make_shared<GroupedAttention>();
    const int64_t heads = known_size(query, 1);
    const int64_t depth = known_size(query, 3);
    op->is_query_packed = op->is_output_packed = GraphBuilder::rank_of(g.input(Query)) == 3;
    op->scale = scale.value_or(1 / std::sqrt(static_cast<float>(depth)));
    op->softcap = std::max(softcap, 0.0F);
    op->left_window = left_window;
    op->right_window = is_causal ? 0 : right_window;
    // A cache that TensorScatter has updated is read where it lies.
    op->is_cache_packed = op->is_query_packed && g.input(PastKey) == nullptr && known_size(key, 1) > 1;
    if (op->is_cache_packed) {
      key = g.reshape(g.input(Key), {0, 0, key_heads, known_size(key, 3)});
      value = g.reshape(g.input(Value), {0, 0, key_heads, known_size(value, 3)});
    }
    Edge* mask = given_mask(g, query, key, op->is_cache_packed ? 1 : 2);
    if (op->is_query_packed) query = g.reshape(g.input(Query), {0, 0, heads, depth});
    Edge* result = g.fused(1, op, {query, key, value, mask, g.input(PastKey), g.input(Lengths)}).front();
    return op->is_output_packed ? g.reshape(result, {0, 0, heads * known_size(value, 3)}) : result;
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const bool is_packed = GraphBuilder::rank_of(g.input(Query)) == 3;
    const auto unpacked = [&](Input input, int64_t heads) {
      require_real(g.input(input));
      Edge* x = is_packed ? split_heads(g, g.input(input), heads) : g.input(input);
      require_rank_four(x);
      return x;
    };
    const auto after_past = [&](Input past, Edge* x) {
      return g.input(past) != nullptr ? appended(g, g.input(past), x) : x;
    };
    Edge* query = unpacked(Query, query_heads);
    Edge* key = after_past(PastKey, unpacked(Key, key_heads));
    Edge* value = after_past(PastValue, unpacked(Value, key_heads));
    const int64_t heads = known_size(query, 1);
    const int64_t groups = known_size(key, 1);
    require(groups > 0 && heads % groups == 0, ErrorCode::InvalidArgument,
            "{} heads of keys cannot serve {} heads of queries", groups, heads);
    require_equal(groups, GraphBuilder::shape_of(value)[1], "the numbers of heads of keys and values");
    if (g.fuses()) return {attend_at_once(g, query, key, value), key, value};
    Edge* mask = sum_of(g, given_mask(g, query, key), positional_mask(g, query, key));
    Edge* blind = blind_rows(g, mask);

    // A group of queries shares its keys by broadcasting, so they are not copied.
    const bool is_grouped = groups != heads;
    const auto grouped = [&](Edge* x) { return is_grouped ? with_groups(g, x, groups, heads / groups) : x; };
    const auto shared = [&](Edge* x) { return is_grouped ? g.unsqueeze(x, {2}) : x; };
    const auto ungrouped = [&](Edge* x) {
      return is_grouped ? g.reshape_to(x, {g.size_of(x, 0), g.integers({heads}), g.size_of(x, 3), g.size_of(x, 4)}) : x;
    };
    const auto zeroed = [&](Edge* x, Edge* flags) {
      return flags != nullptr ? g.op("Where", {flags, g.real_like(0, x), x}) : x;
    };

    const auto key_order = is_grouped ? GraphBuilder::Integers{0, 1, 2, 4, 3} : GraphBuilder::Integers{0, 1, 3, 2};
    Edge* stages[4] = {scaled_scores(g, grouped(query), g.transpose(shared(key), key_order), scale)};
    Edge* cap = g.real_like(softcap, query);
    stages[Capped] =
        softcap > 0 ? g.op("Mul", {g.op("Tanh", {g.op("Div", {stages[Product], cap})}), cap}) : stages[Product];
    stages[Masked] = mask != nullptr ? g.op("Add", {stages[Capped], grouped(mask)}) : stages[Capped];
    // Softmax computes on at least floats anyway.
    stages[Weights] =
        g.cast(g.op("Softmax", {needs_doubles ? g.cast(stages[Masked], DataType::Float64) : stages[Masked]}),
               query->fact.type);
    Edge* result = g.op("MatMul", {stages[Weights], shared(g.cast(value, query->fact.type))});
    if (is_packed) {
      result =
          g.transpose(result, is_grouped ? GraphBuilder::Integers{0, 3, 1, 2, 4} : GraphBuilder::Integers{0, 2, 1, 3});
      const int64_t width = known_size(value, 3);
      if (blind != nullptr) result = zeroed(g.reshape(result, {0, 0, heads, width}), g.transpose(blind, {0, 2, 1, 3}));
      result = g.reshape(result, {0, 0, heads * width});
    } else {
      result = zeroed(ungrouped(result), blind);
    }
    return {
        result, key, value,
        g.wants_output(3) ? zeroed(ungrouped(stages[shown_stage]), shown_stage == Weights ? blind : nullptr) : nullptr};
  }

  int64_t query_heads;
  int64_t key_heads;
  std::optional<float> scale;
  float softcap;
  bool is_causal;
  int64_t left_window;
  int64_t right_window;
  int64_t shown_stage;
  bool needs_doubles;
  /// Later opsets pad a mask of one column, like any that is too short.
  bool broadcasts_mask_column;
};

/// Inputs: query, key, value, the captures.
struct FlexAttention final : RegionFunctionOp {
  explicit FlexAttention(NodeReader& node)
      : scale(read_scale(node)),
        precision(node.data_type("softmax_precision", DataType::Undefined)),
        changes_scores(take_modifier(node, "score_mod")),
        changes_weights(take_modifier(node, "prob_mod")) {}

  static bool take_modifier(NodeReader& node, std::string_view name) {
    if (!node.has(name)) return false;
    const RegionSignature modifier = node.take_region(name);
    require(modifier.inputs.size() == 1 && modifier.outputs.size() == 1, ErrorCode::InvalidGraph,
            "{} must have one input and one output", name);
    return true;
  }

  /// Repeats each head for its group of queries, since the modifiers see the scores in four dimensions.
  static Edge* for_each_query_head(GraphBuilder& g, Edge* x, Edge* query) {
    if (x->fact.shape && query->fact.shape && (*x->fact.shape)[1] == (*query->fact.shape)[1]) return x;
    Edge* heads = g.size_of(query, 1);
    Edge* ones = g.integers({1, 1});
    Edge* repeated =
        g.op("Tile", {g.unsqueeze(x, {2}), g.concat({ones, g.op("Div", {heads, g.size_of(x, 1)}), ones}, 0)});
    return g.reshape_to(repeated, {g.size_of(x, 0), heads, g.size_of(x, 2), g.size_of(x, 3)});
  }

  static Edge* modified(GraphBuilder& g, size_t region, Edge* x) {
    std::vector<Edge*> arguments = g.captures();
    arguments.insert(arguments.begin(), x);
    return g.call_region(region, arguments).front();
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    for (size_t i = 0; i < 3; ++i) {
      require_real(g.input(i));
      require_rank_four(g.input(i));
    }
    Edge* query = g.input(0);
    Edge* key = g.transpose(for_each_query_head(g, g.input(1), query), {0, 1, 3, 2});
    Edge* scores = scaled_scores(g, query, key, scale);
    scores = precision != DataType::Undefined ? g.cast(scores, precision) : g.widened(scores);
    Edge* weights = g.op("Softmax", {changes_scores ? modified(g, 0, scores) : scores});
    if (changes_weights) weights = modified(g, changes_scores ? 1 : 0, weights);
    Edge* value = g.cast(for_each_query_head(g, g.input(2), query), scores->fact.type);
    return {g.cast(g.op("MatMul", {weights, value}), query->fact.type)};
  }

  std::optional<float> scale;
  DataType precision;
  bool changes_scores;
  bool changes_weights;
};

/// Inputs: x, the cosines, the sines, optional positions.
struct RotaryEmbedding final : FunctionOp {
  explicit RotaryEmbedding(NodeReader& node)
      : heads(node.integer("num_heads", 0)),
        rotated(node.integer("rotary_embedding_dim", 0)),
        is_interleaved(node.flag("interleaved")) {}

  bool has_fused_form(const Node& node) const override { return is_float_or_half(node.input(0)->fact.type); }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    require_real(x);
    const bool is_packed = GraphBuilder::rank_of(x) == 3;
    const int64_t hidden = known_size(x, -1);
    if (is_packed) {
      require(heads > 0 && hidden > 0 && hidden % heads == 0, ErrorCode::InvalidArgument,
              "a hidden size of {} cannot be split into {} heads", hidden, heads);
      x = g.reshape(x, {0, 0, heads, hidden / heads});
    }
    require_rank_four(x);
    const int64_t pairs = (rotated != 0 ? rotated : known_size(x, 3)) / 2;
    const auto angles = [&](Edge* table) {
      if (g.input(3) != nullptr) table = g.op("Gather", {table, g.input(3)});
      require(GraphBuilder::rank_of(table) == 3, ErrorCode::InvalidArgument,
              "the caches must have rank 2 with position_ids of rank 2, and rank 3 without");
      require_equal(GraphBuilder::shape_of(table)[2], pairs, "the caches' last size and half the rotated size");
      return g.unsqueeze(table, {is_packed ? 2 : 1});
    };
    Edge* result = rotate_pairs(g, x, angles(g.input(1)), angles(g.input(2)), pairs, is_interleaved);
    return {is_packed ? g.reshape(result, {0, 0, hidden}) : result};
  }

  int64_t heads;
  int64_t rotated;
  bool is_interleaved;
};

constexpr OperatorRow kStandardAttentionOperators[] = {
    {"Attention", 23, {3, 7}, {1, 4}, make<Attention>},
    {"RotaryEmbedding", 23, {3, 4}, 1, make<RotaryEmbedding>},
    in_domain(kPreviewDomain, {"FlexAttention", 1, 3, 1, make<FlexAttention>}),
};

}  // namespace

OperatorTable standard_attention_operators() { return kStandardAttentionOperators; }

}  // namespace turnout
