// onnxruntime's normalisations, with what it fuses in front of them.
#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace {

constexpr float kBertEpsilon = 1e-12F;

Edge* inverse_root_mean_square(Recipe& r, Edge* x, int64_t axis, float epsilon) {
  Recipe::Integers axes;
  for (int64_t each = axis < 0 ? axis : axis - Recipe::rank_of(x); each < 0; ++each) axes.push_back(each);
  x = r.widened(x);
  Edge* mean = r.op("ReduceMean", {r.op("Mul", {x, x}), r.integers(axes)});
  return r.op("Reciprocal", {r.op("Sqrt", {r.op("Add", {mean, r.real_like(epsilon, x)})})});
}

struct SimplifiedLayerNormalization final : Composite {
  explicit SimplifiedLayerNormalization(NodeReader& node)
      : axis(node.integer("axis", -1)), epsilon(node.real("epsilon", 1e-5F)) {}

  void declare_types(Inference& node) const override {
    if (node.type(0) != DataType::Float64) node.set_type(1, DataType::Float32);
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    if (r.wants_output(1)) normalize_axis(axis, Recipe::rank_of(r.input(0)));
    return {r.op("RMSNormalization", {r.input(0), r.input(1)}, {{"axis", axis}, {"epsilon", epsilon}}),
            r.wants_output(1) ? inverse_root_mean_square(r, r.input(0), axis, epsilon) : nullptr};
  }

  int64_t axis;
  float epsilon;
};

/// Inputs: data, skip, scale, a shift unless it is simplified, and a bias. The last output is what was normalised.
struct SkipNormalization final : Composite {
  SkipNormalization(NodeReader& node, bool is_simplified)
      : epsilon(node.real("epsilon", kBertEpsilon)), is_simplified(is_simplified) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    // The bias goes first, where the product in front can take it.
    Edge* sum = r.op("Add", {sum_of(r, r.input(0), r.input(is_simplified ? 3 : 4)), r.input(1)});
    const bool wants_statistics = r.wants_output(1) || r.wants_output(2);
    std::vector<Edge*> results;
    if (is_simplified) {
      results = {r.op("RMSNormalization", {sum, r.input(2)}, {{"epsilon", epsilon}})};
      if (wants_statistics) {
        Edge* inverse = inverse_root_mean_square(r, sum, -1, epsilon);
        results.insert(results.end(), {r.op("ConstantOfShape", {r.op("Shape", {inverse})}), inverse});
      }
    } else {
      results =
          r.ops(wants_statistics ? 3 : 1, "LayerNormalization", {sum, r.input(2), r.input(3)}, {{"epsilon", epsilon}});
    }
    results.resize(3);
    results.push_back(sum);
    return results;
  }

  float epsilon;
  bool is_simplified;
};

struct EmbedLayerNormalization final : Composite {
  enum Input : size_t { Words, Segments, WordTable, PositionTable, SegmentTable, Scale, Shift, Mask, Positions };

  explicit EmbedLayerNormalization(NodeReader& node) : epsilon(node.real("epsilon", kBertEpsilon)) {
    for (const size_t index : {WordTable, PositionTable, Scale, Shift})
      require(node.has_input(index), ErrorCode::InvalidGraph, "input {} is required, but is left out", index);
    require(node.has_input(Segments) == node.has_input(SegmentTable), ErrorCode::InvalidGraph,
            "the segments and their embedding must be given together");
  }

  /// The number of ones in each row of the mask.
  static Edge* lengths(Recipe& r) {
    if (r.input(Mask) == nullptr)
      return r.op("Expand", {r.constant(make_scalar<int32_t>(0)), r.size_of(r.input(Words), 0)});
    Edge* is_word = r.op("Equal", {r.input(Mask), r.real_like(1, r.input(Mask))});
    return r.op("ReduceSum", {r.cast(is_word, DataType::Int32), r.integers({1})}, {{"keepdims", 0}});
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* positions = r.input(Positions) != nullptr ? r.input(Positions) : r.count_to(r.size_of(r.input(Words), 1));
    Edge* sum = r.op("Add", {r.op("Gather", {r.input(WordTable), r.input(Words)}),
                             r.op("Gather", {r.input(PositionTable), positions})});
    if (r.input(Segments) != nullptr)
      sum = r.op("Add", {sum, r.op("Gather", {r.input(SegmentTable), r.input(Segments)})});
    return {r.op("LayerNormalization", {sum, r.input(Scale), r.input(Shift)}, {{"epsilon", epsilon}}), lengths(r), sum};
  }

  float epsilon;
};

/// Each table has a scale and a zero point. Only the rows that are asked for are dequantised.
struct QEmbedLayerNormalization final : Composite {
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

  std::vector<Edge*> expand(Recipe& r) const override {
    const auto real = [&r](size_t table, Edge* rows) {
      Edge* levels = rows != nullptr ? r.op("Gather", {r.input(table), rows}) : r.input(table);
      return r.op("DequantizeLinear", {levels, r.input(table + kToScale), r.input(table + kToZeroPoint)});
    };
    Edge* words = r.input(Plain::Words);
    Edge* sum =
        r.op("Add", {real(Plain::WordTable, words), real(Plain::PositionTable, r.count_to(r.size_of(words, 1)))});
    if (Edge* segments = r.input(Plain::Segments)) sum = r.op("Add", {sum, real(Plain::SegmentTable, segments)});
    return {r.op("LayerNormalization", {sum, real(Plain::Scale, nullptr), real(Plain::Shift, nullptr)},
                 {{"epsilon", plain.epsilon}}),
            Plain::lengths(r)};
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
