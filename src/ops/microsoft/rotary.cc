// onnxruntime's RotaryEmbedding, and its form for the three positions of an image's tokens.
#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Inputs: x, positions, and the tables of cosines and sines.
struct CachedRotaryEmbedding : Composite {
  explicit CachedRotaryEmbedding(NodeReader& node)
      : heads(node.integer("num_heads", 0)),
        rotated(node.integer("rotary_embedding_dim", 0)),
        is_interleaved(node.flag("interleaved")) {}

  /// `x` is [batch, heads, length, depth].
  virtual Edge* rotate(Recipe& r, Edge* x, int64_t pairs) const {
    Edge* positions = r.input(1);
    // One number is where every row starts.
    if (Recipe::rank_of(positions) < 2)
      positions = r.unsqueeze(r.op("Add", {r.count_to(r.size_of(x, 2)), positions}), {0});
    return rotate_by_position(r, x, positions, r.input(2), r.input(3), pairs, is_interleaved);
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.input(0);
    const bool is_merged = Recipe::rank_of(x) == 3;
    const int64_t pairs = rotated != 0 ? rotated / 2 : known_size(r.input(2), 1);
    require(pairs > 0, ErrorCode::InvalidArgument, "there is nothing to rotate");
    if (is_merged) x = split_heads(r, x, heads != 0 ? heads : known_size(x, 2) / 2 / pairs);
    x = rotate(r, x, pairs);
    return {is_merged ? merge_heads(r, x) : x};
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

  Edge* rotate(Recipe& r, Edge* x, int64_t pairs) const override {
    require(sections[0] + sections[1] + sections[2] == pairs, ErrorCode::InvalidArgument,
            "mrope_section must add up to the {} pairs that are rotated", pairs);
    require(Recipe::rank_of(r.input(1)) == 3 && !provably_differ(Recipe::shape_of(r.input(1))[0], 3),
            ErrorCode::InvalidArgument, "the positions must be [3, batch, length]");
    Edge* pair = r.count_to(r.integer(pairs));
    const auto follows = [&](int64_t stream) {
      if (!alternates) return r.op("GreaterOrEqual", {pair, r.integer(sections[0] + (stream == 2 ? sections[1] : 0))});
      return r.op("And", {r.op("Equal", {r.op("Mod", {pair, r.integer(3)}), r.integer(stream)}),
                          r.op("Less", {pair, r.integer(3 * sections[stream])})});
    };
    const auto mixed = [&](Edge* table) {
      Edge* rows = r.slice(r.op("Gather", {table, r.input(1)}), -1, 0, pairs);
      Edge* result = r.op("Gather", {rows, r.integer(0)});
      for (const int64_t stream : {1, 2})
        result = r.op("Where", {follows(stream), r.op("Gather", {rows, r.integer(stream)}), result});
      return r.unsqueeze(scale != 1 ? r.op("Mul", {result, r.real_like(scale, result)}) : result, {1});
    };
    return rotate_pairs(r, x, mixed(r.input(2)), mixed(r.input(3)), pairs, is_interleaved);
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
