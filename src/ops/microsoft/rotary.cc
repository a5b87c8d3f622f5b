// onnxruntime's RotaryEmbedding, and its form for the three positions of an image's tokens.
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/attention/fused.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Inputs: x, positions, and the tables of cosines and sines.
struct CachedRotaryEmbedding : FunctionOp {
  explicit CachedRotaryEmbedding(NodeReader& node)
      : heads(node.integer("num_heads", 0)),
        rotated(node.integer("rotary_embedding_dim", 0)),
        is_interleaved(node.flag("interleaved")) {}

  bool has_fused_form(const Node& node) const override { return is_float_or_half(node.input(0)->fact.type); }

  /// `x` is [batch, heads, length, depth].
  virtual Edge* rotate(GraphBuilder& g, Edge* x, int64_t pairs) const {
    Edge* positions = g.input(1);
    // One number is where every row starts.
    if (GraphBuilder::rank_of(positions) < 2)
      positions = g.unsqueeze(g.op("Add", {g.count_to(g.size_of(x, 2)), positions}), {0});
    return rotate_by_position(g, x, positions, g.input(2), g.input(3), pairs, is_interleaved);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    const bool is_merged = GraphBuilder::rank_of(x) == 3;
    const int64_t pairs = rotated != 0 ? rotated / 2 : known_size(g.input(2), 1);
    require(pairs > 0, ErrorCode::InvalidArgument, "there is nothing to rotate");
    if (is_merged) x = split_heads(g, x, heads != 0 ? heads : known_size(x, 2) / 2 / pairs);
    x = rotate(g, x, pairs);
    return {is_merged ? merge_heads(g, x) : x};
  }

  int64_t heads;
  int64_t rotated;
  bool is_interleaved;
};

/// The positions are [3, batch, length], for time, height and width, and each pair turns by one of the three.
struct MultimodalRotaryEmbedding final : CachedRotaryEmbedding {
  explicit MultimodalRotaryEmbedding(NodeReader& node)
      : CachedRotaryEmbedding(node),
        sections(node.integers("mrope_section")),
        alternates(node.flag("mrope_layout")),
        scale(node.real("scale", 1)) {
    const auto is_size = [](int64_t size) { return size >= 0 && size <= INT32_MAX; };
    require(sections.size() == 3 && std::ranges::all_of(sections, is_size), ErrorCode::InvalidGraph,
            "mrope_section must hold three sizes");
  }

  Edge* rotate(GraphBuilder& g, Edge* x, int64_t pairs) const override {
    require(sections[0] + sections[1] + sections[2] == pairs, ErrorCode::InvalidArgument,
            "mrope_section must add up to the {} pairs that are rotated", pairs);
    require(GraphBuilder::rank_of(g.input(1)) == 3 && !provably_differ(GraphBuilder::shape_of(g.input(1))[0], 3),
            ErrorCode::InvalidArgument, "the positions must be [3, batch, length]");
    Edge* pair = g.count_to(g.integer(pairs));
    const auto follows = [&](int64_t stream) {
      if (!alternates) return g.op("GreaterOrEqual", {pair, g.integer(sections[0] + (stream == 2 ? sections[1] : 0))});
      return g.op("And", {g.op("Equal", {g.op("Mod", {pair, g.integer(3)}), g.integer(stream)}),
                          g.op("Less", {pair, g.integer(3 * sections[stream])})});
    };
    const auto mixed = [&](Edge* table) {
      Edge* rows = g.slice(g.op("Gather", {table, g.input(1)}), -1, 0, pairs);
      Edge* result = g.op("Gather", {rows, g.integer(0)});
      for (const int64_t stream : {1, 2})
        result = g.op("Where", {follows(stream), g.op("Gather", {rows, g.integer(stream)}), result});
      return g.unsqueeze(scale != 1 ? g.op("Mul", {result, g.real_like(scale, result)}) : result, {1});
    };
    return rotate_pairs(g, x, mixed(g.input(2)), mixed(g.input(3)), pairs, is_interleaved);
  }

  std::vector<int64_t> sections;
  bool alternates;
  float scale;
};

constexpr OperatorRow kRotaryOperators[] = {
    in_domain(kMicrosoftDomain, {"MRotaryEmbedding", 1, 4, 1, make<MultimodalRotaryEmbedding>}),
    in_domain(kMicrosoftDomain, {"RotaryEmbedding", 1, 4, 1, make<CachedRotaryEmbedding>}),
};

}  // namespace

OperatorTable microsoft_rotary_operators() { return kRotaryOperators; }

}  // namespace turnout
