// The operators of ai.onnx.ml that prepare numbers.
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attention_steps.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

struct Scaler final : Composite {
  explicit Scaler(NodeReader& node)
      : offset(make_vector(node.reals("offset"))), scale(make_vector(node.reals("scale"))) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    // Doubles are rounded last, since an offset may cancel most of their digits.
    Edge* x = r.input(0)->fact.type == DataType::Float64 ? r.input(0) : r.cast(r.input(0), DataType::Float32);
    if (offset.size() != 0) x = r.op("Sub", {x, r.cast(r.constant(offset), x->fact.type)});
    if (scale.size() != 0) x = r.op("Mul", {x, r.cast(r.constant(scale), x->fact.type)});
    return {r.cast(x, DataType::Float32)};
  }

  Tensor offset;
  Tensor scale;
};

struct Normalizer final : Composite {
  explicit Normalizer(NodeReader& node) : norm(node.choice<size_t>("norm", {"MAX", "L1", "L2"})) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    constexpr const char* kReductions[] = {"ReduceMax", "ReduceL1", "ReduceL2"};
    Edge* x = r.cast(r.input(0), DataType::Float32);
    Edge* divisor = r.op(kReductions[norm], {x, r.integers({-1})});
    return {r.op("Div", {x, r.op("Where", {r.op("Equal", {divisor, r.real(0)}), r.real(1), divisor})})};
  }

  size_t norm;
};

struct Binarizer final : Composite {
  explicit Binarizer(NodeReader& node) : threshold(node.real("threshold", 0)) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.input(0);
    Edge* bound = r.real_like(is_integer(x->fact.type) ? std::floor(threshold) : threshold, x);
    return {r.cast(r.op("Greater", {x, bound}), x->fact.type)};
  }

  float threshold;
};

struct Imputer final : Composite {
  explicit Imputer(NodeReader& node) {
    const std::vector<int64_t> integers = node.integers("imputed_value_int64s");
    fills = integers.empty() ? make_vector(node.reals("imputed_value_floats")) : make_vector(integers);
    missing = integers.empty() ? make_scalar(node.real("replaced_value_float", 0))
                               : make_scalar(node.integer("replaced_value_int64", 0));
    require(fills.size() != 0, ErrorCode::InvalidGraph, "it has no values to impute");
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.input(0);
    require(fills.size() == 1 || known_size(x, -1) == fills.size(), ErrorCode::InvalidArgument,
            "it has {} values to impute, which is neither one nor one for each feature", fills.size());
    const bool is_nan = missing.type() == DataType::Float32 && std::isnan(*missing.data<float>());
    Edge* is_missing = is_nan ? r.op("IsNaN", {x}) : r.op("Equal", {x, r.cast(r.constant(missing), x->fact.type)});
    return {r.op("Where", {is_missing, r.cast(r.constant(fills), x->fact.type), x})};
  }

  Tensor fills;
  Tensor missing;
};

struct ArrayFeatureExtractor final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* picked = r.op("Gather", {r.input(0), r.reshape(r.input(1), {-1})}, {{"axis", -1}});
    return {Recipe::rank_of(picked) == 1 ? r.unsqueeze(picked, {0}) : picked};
  }
};

struct FeatureVectorizer final : Composite {
  explicit FeatureVectorizer(NodeReader& node) : widths(node.integers("inputdimensions")) {
    require(widths.size() == node.input_count(), ErrorCode::InvalidGraph,
            "inputdimensions needs an entry for each input");
  }

  void declare_types(Inference& node) const override { node.set_type(0, DataType::Float32); }

  std::vector<Edge*> expand(Recipe& r) const override {
    std::vector<Edge*> parts;
    for (const int64_t width : widths) {
      Edge* x = r.cast(r.input(parts.size()), DataType::Float32);
      x = r.op("Flatten", {x}, {{"axis", int64_t{Recipe::rank_of(x) > 1}}});
      parts.push_back(r.op("Pad", {x, r.integers({0, 0, 0, checked_add(width, -known_size(x, 1))})}));
    }
    return {r.concat(std::move(parts), 1)};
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
