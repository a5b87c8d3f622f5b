// onnxruntime's normalisations, with what it fuses in front of them.
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

constexpr float kBertEpsilon = 1e-12F;

Edge* inverse_root_mean_square(GraphBuilder& g, Edge* x, int64_t axis, float epsilon) {
  GraphBuilder::Integers axes;
  for (int64_t each = axis < 0 ? axis : axis - GraphBuilder::rank_of(x); each < 0; ++each) axes.push_back(each);
  x = g.widened(x);
  Edge* mean = g.op("ReduceMean", {g.op("Mul", {x, x}), g.integers(axes)});
  return g.op("Reciprocal", {g.op("Sqrt", {g.op("Add", {mean, g.real_like(epsilon, x)})})});
}

struct SimplifiedLayerNormalization final : FunctionOp {
  explicit SimplifiedLayerNormalization(NodeReader& node)
      : axis(node.integer("axis", -1)), epsilon(node.real("epsilon", 1e-5F)) {}

  void declare_types(Inference& node) const override {
    if (node.type(0) != DataType::Float64) node.set_type(1, DataType::Float32);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    if (g.wants_output(1)) normalize_axis(axis, GraphBuilder::rank_of(g.input(0)));
    return {g.op("RMSNormalization", {g.input(0), g.input(1)}, {{"axis", axis}, {"epsilon", epsilon}}),
            g.wants_output(1) ? inverse_root_mean_square(g, g.input(0), axis, epsilon) : nullptr};
  }

  int64_t axis;
  float epsilon;
};

/// Inputs: data, skip, scale, a shift unless it is simplified, and a bias. The last output is what was normalised.
struct SkipNormalization final : FunctionOp {
  SkipNormalization(NodeReader& node, bool is_simplified)
      : epsilon(node.real("epsilon", kBertEpsilon)), is_simplified(is_simplified) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    // The bias goes first, where the product in front can take it.
    Edge* sum = g.op("Add", {sum_of(g, g.input(0), g.input(is_simplified ? 3 : 4)), g.input(1)});
    const bool wants_statistics = g.wants_output(1) || g.wants_output(2);
    std::vector<Edge*> results;
    if (is_simplified) {
      results = {g.op("RMSNormalization", {sum, g.input(2)}, {{"epsilon", epsilon}})};
      if (wants_statistics) {
        Edge* inverse = inverse_root_mean_square(g, sum, -1, epsilon);
        results.insert(results.end(), {g.op("ConstantOfShape", {g.op("Shape", {inverse})}), inverse});
      }
    } else {
      results =
          g.ops(wants_statistics ? 3 : 1, "LayerNormalization", {sum, g.input(2), g.input(3)}, {{"epsilon", epsilon}});
    }
    results.resize(3);
    results.push_back(sum);
    return results;
  }

  float epsilon;
  bool is_simplified;
};

struct EmbedLayerNormalization final : FunctionOp {
  enum Input : size_t { Words, Segments, WordTable, PositionTable, SegmentTable, Scale, Shift, Mask, Positions };

  explicit EmbedLayerNormalization(NodeReader& node) : epsilon(node.real("epsilon", kBertEpsilon)) {
    for (const size_t index : {WordTable, PositionTable, Scale, Shift})
      require(node.has_input(index), ErrorCode::InvalidGraph, "input {} is required, but is left out", index);
    require(node.has_input(Segments) == node.has_input(SegmentTable), ErrorCode::InvalidGraph,
            "the segments and their embedding must be given together");
  }

  /// The number of ones in each row of the mask.
  static Edge* lengths(GraphBuilder& g) {
    if (g.input(Mask) == nullptr)
      return g.op("Expand", {g.constant(make_scalar<int32_t>(0)), g.size_of(g.input(Words), 0)});
    Edge* is_word = g.op("Equal", {g.input(Mask), g.real_like(1, g.input(Mask))});
    return g.op("ReduceSum", {g.cast(is_word, DataType::Int32), g.integers({1})}, {{"keepdims", 0}});
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* positions = g.input(Positions) != nullptr ? g.input(Positions) : g.count_to(g.size_of(g.input(Words), 1));
    Edge* sum = g.op("Add", {g.op("Gather", {g.input(WordTable), g.input(Words)}),
                             g.op("Gather", {g.input(PositionTable), positions})});
    if (g.input(Segments) != nullptr)
      sum = g.op("Add", {sum, g.op("Gather", {g.input(SegmentTable), g.input(Segments)})});
    return {g.op("LayerNormalization", {sum, g.input(Scale), g.input(Shift)}, {{"epsilon", epsilon}}), lengths(g), sum};
  }

  float epsilon;
};

/// Each table has a scale and a zero point. Only the rows that are asked for are dequantised.
struct QEmbedLayerNormalization final : FunctionOp {
  using Plain = EmbedLayerNormalization;
  static constexpr size_t kToScale = 6;
  static constexpr size_t kToZeroPoint = 11;

  explicit QEmbedLayerNormalization(NodeReader& node) : plain(node) {
    for (size_t table = Plain::WordTable; table <= Plain::Shift; ++table) {
      require(node.has_input(table) == node.has_input(table + kToScale), ErrorCode::InvalidGraph,
              "input {} and its scale must be given together", table);
    }
  }

  void declare_types(Inference& node) const override {
    node.set_type(0, node.type(Plain::WordTable + kToScale));
    node.set_type(1, DataType::Int32);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const auto real = [&g](size_t table, Edge* rows) {
      Edge* levels = rows != nullptr ? g.op("Gather", {g.input(table), rows}) : g.input(table);
      return g.op("DequantizeLinear", {levels, g.input(table + kToScale), g.input(table + kToZeroPoint)});
    };
    Edge* words = g.input(Plain::Words);
    Edge* sum =
        g.op("Add", {real(Plain::WordTable, words), real(Plain::PositionTable, g.count_to(g.size_of(words, 1)))});
    if (Edge* segments = g.input(Plain::Segments)) sum = g.op("Add", {sum, real(Plain::SegmentTable, segments)});
    return {g.op("LayerNormalization", {sum, real(Plain::Scale, nullptr), real(Plain::Shift, nullptr)},
                 {{"epsilon", plain.epsilon}}),
            Plain::lengths(g)};
  }

  Plain plain;
};

constexpr OperatorRow kFusedNormalizationOperators[] = {
    {"SimplifiedLayerNormalization", 1, 2, {1, 2}, make<SimplifiedLayerNormalization>},
    in_domain(kMicrosoftDomain, {"EmbedLayerNormalization", 1, {1, 9}, {1, 3}, make<EmbedLayerNormalization>}),
    in_domain(kMicrosoftDomain, {"QEmbedLayerNormalization", 1, {1, 18}, {1, 2}, make<QEmbedLayerNormalization>}),
    in_domain(kMicrosoftDomain, {"SkipLayerNormalization", 1, {3, 5}, {1, 4}, make<SkipNormalization, false>}),
    in_domain(kMicrosoftDomain, {"SkipSimplifiedLayerNormalization", 1, {3, 4}, {1, 4}, make<SkipNormalization, true>}),
};

}  // namespace

OperatorTable microsoft_normalization_operators() { return kFusedNormalizationOperators; }

}  // namespace turnout
