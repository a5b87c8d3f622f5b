// The operators of ai.onnx.ml that prepare numbers.
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

struct Scaler final : FunctionOp {
  explicit Scaler(NodeReader& node)
      : offset(make_vector(node.reals("offset"))), scale(make_vector(node.reals("scale"))) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    // Doubles are rounded last, since an offset may cancel most of their digits.
    Edge* x = g.input(0)->fact.type == DataType::Float64 ? g.input(0) : g.cast(g.input(0), DataType::Float32);
    if (offset.size() != 0) x = g.op("Sub", {x, g.cast(g.constant(offset), x->fact.type)});
    if (scale.size() != 0) x = g.op("Mul", {x, g.cast(g.constant(scale), x->fact.type)});
    return {g.cast(x, DataType::Float32)};
  }

  Tensor offset;
  Tensor scale;
};

struct Normalizer final : FunctionOp {
  explicit Normalizer(NodeReader& node) : norm(node.choice<size_t>("norm", {"MAX", "L1", "L2"})) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    constexpr const char* kReductions[] = {"ReduceMax", "ReduceL1", "ReduceL2"};
    Edge* x = g.cast(g.input(0), DataType::Float32);
    Edge* divisor = g.op(kReductions[norm], {x, g.integers({-1})});
    return {g.op("Div", {x, g.op("Where", {g.op("Equal", {divisor, g.real(0)}), g.real(1), divisor})})};
  }

  size_t norm;
};

struct Binarizer final : FunctionOp {
  explicit Binarizer(NodeReader& node) : threshold(node.real("threshold", 0)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    Edge* bound = g.real_like(is_integer(x->fact.type) ? std::floor(threshold) : threshold, x);
    return {g.cast(g.op("Greater", {x, bound}), x->fact.type)};
  }

  float threshold;
};

struct Imputer final : FunctionOp {
  explicit Imputer(NodeReader& node) {
    const std::vector<int64_t> integers = node.integers("imputed_value_int64s");
    fills = integers.empty() ? make_vector(node.reals("imputed_value_floats")) : make_vector(integers);
    missing = integers.empty() ? make_scalar(node.real("replaced_value_float", 0))
                               : make_scalar(node.integer("replaced_value_int64", 0));
    require(fills.size() != 0, ErrorCode::InvalidGraph, "it has no values to impute");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    require(fills.size() == 1 || known_size(x, -1) == fills.size(), ErrorCode::InvalidArgument,
            "it has {} values to impute, which is neither one nor one for each feature", fills.size());
    const bool is_nan = missing.type() == DataType::Float32 && std::isnan(*missing.data<float>());
    Edge* is_missing = is_nan ? g.op("IsNaN", {x}) : g.op("Equal", {x, g.cast(g.constant(missing), x->fact.type)});
    return {g.op("Where", {is_missing, g.cast(g.constant(fills), x->fact.type), x})};
  }

  Tensor fills;
  Tensor missing;
};

struct ArrayFeatureExtractor final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* picked = g.op("Gather", {g.input(0), g.reshape(g.input(1), {-1})}, {{"axis", -1}});
    return {GraphBuilder::rank_of(picked) == 1 ? g.unsqueeze(picked, {0}) : picked};
  }
};

struct FeatureVectorizer final : FunctionOp {
  explicit FeatureVectorizer(NodeReader& node) : widths(node.integers("inputdimensions")) {
    require(widths.size() == node.input_count(), ErrorCode::InvalidGraph,
            "inputdimensions needs an entry for each input");
  }

  void declare_types(Inference& node) const override { node.set_type(0, DataType::Float32); }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    std::vector<Edge*> parts;
    for (const int64_t width : widths) {
      Edge* x = g.cast(g.input(parts.size()), DataType::Float32);
      x = g.op("Flatten", {x}, {{"axis", int64_t{GraphBuilder::rank_of(x) > 1}}});
      parts.push_back(g.op("Pad", {x, g.integers({0, 0, 0, checked_add(width, -known_size(x, 1))})}));
    }
    return {g.concat(std::move(parts), 1)};
  }

  std::vector<int64_t> widths;
};

constexpr OperatorRow kFeatureOperators[] = {
    in_domain(kMlDomain, {"ArrayFeatureExtractor", 1, 2, 1, make<ArrayFeatureExtractor>}),
    in_domain(kMlDomain, {"Binarizer", 1, 1, 1, make<Binarizer>}),
    in_domain(kMlDomain, {"FeatureVectorizer", 1, {1, Arity::kAny}, 1, make<FeatureVectorizer>}),
    in_domain(kMlDomain, {"Imputer", 1, 1, 1, make<Imputer>}),
    in_domain(kMlDomain, {"Normalizer", 1, 1, 1, make<Normalizer>}),
    in_domain(kMlDomain, {"Scaler", 1, 1, 1, make<Scaler>}),
};

}  // namespace
}  // namespace ml

OperatorTable ml_feature_operators() { return ml::kFeatureOperators; }

}  // namespace turnout
