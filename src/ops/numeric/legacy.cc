// First forms of operators, which differ too much from the later ones for a constructor to absorb.

#include <algorithm>
#include <cmath>

#include "ops/checks.h"
#include "ops/convert.h"
#include "ops/copy.h"
#include "ops/normalization.h"
#include "ops/recipe.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Names its type.
struct FirstCast final : Composite {
  explicit FirstCast(NodeReader& node)
      : to(node.choice<DataType>("to", {"UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64",
                                        "STRING", "BOOL", "FLOAT16", "DOUBLE", "UINT32", "UINT64"})) {
    require(to != DataType::Undefined, ErrorCode::InvalidGraph, "the attribute 'to' is required");
  }

  std::vector<Edge*> expand(Recipe& r) const override { return {r.cast(r.input(0), to)}; }

  DataType to;
};

/// Inputs: x, the number of copies, the axis.
struct FirstTile final : Operator {
  Traits traits() const override { return {.shape_inputs = 0b110}; }

  void infer(Inference& node) const override {
    for (const size_t i : {1, 2}) {
      require_type(node, i, Types::Numeric);
      require_scalar(node, i);
    }
    Dims shape = node.shape(0);
    if (node.data(1) == nullptr || node.data(2) == nullptr) return node.set_shape(0, fresh_dims(shape.size()));
    Dim& size = shape[normalize_axis(first_value<int64_t>(*node.data(2)), shape.size())];
    size = size * first_value<int64_t>(*node.data(1));
    node.set_shape(0, std::move(shape));
  }

  void evaluate(const Operands& operands) const override {
    const Tensor& x = operands.input(0);
    const std::vector<const Tensor*> copies(first_value<int64_t>(operands.input(1)), &x);
    concatenate(copies, normalize_axis(first_value<int64_t>(operands.input(2)), x.shape().size()), operands.output());
  }
};

struct FirstUpsample final : Composite {
  explicit FirstUpsample(NodeReader& node)
      : scales{1, 1, node.real("height_scale"), node.real("width_scale")},
        mode(node.choice<int>("mode", {"nearest", "bilinear"}) == 0 ? "nearest" : "linear") {}

  std::vector<Edge*> expand(Recipe& r) const override {
    return {r.op("Resize", {r.input(0), nullptr, r.constant(make_vector(scales))},
                 {{"mode", mode}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
  }

  std::vector<float> scales;
  std::string mode;
};

/// Its p need not be whole.
struct FirstLpPool final : Composite {
  FirstLpPool(NodeReader& node, bool is_global) : pool(is_global ? "GlobalLpPool" : "LpPool"), p(node.real("p", 2.0F)) {
    require(p > 0, ErrorCode::InvalidGraph, "p must be positive, but is {}", p);
    for (const char* name : {"kernel_shape", "strides", "pads"}) {
      if (node.has(name)) settings.emplace(name, node.integers(name));
    }
    if (node.has("auto_pad")) settings.emplace("auto_pad", node.text("auto_pad"));
  }

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.widened(r.input(0));
    Edge* power = r.real_like(p, x);
    Edge* sums = r.op(pool, {r.op("Pow", {r.op("Abs", {x}), power})}, settings);
    return {r.cast(r.op("Pow", {sums, r.op("Reciprocal", {power})}), r.input(0)->fact.type)};
  }

  std::string pool;
  float p;
  PlainAttributes settings = {{"p", 1}};
};

/// With statistics for each position, or in training, which the further outputs ask for: the running mean and
/// variance, then those of the batch.
struct EarlyBatchNormalization final : Composite {
  explicit EarlyBatchNormalization(NodeReader& node)
      : epsilon(node.real("epsilon", 1e-5F)),
        momentum(node.real("momentum", 0.9F)),
        is_spatial(node.flag("spatial", true)),
        trains(node.output_count() > 1 && !node.flag("is_test")) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* x = r.widened(r.input(0));
    require_least_rank(Recipe::shape_of(x), 2);
    // Without the batch's axis, so that each statistic broadcasts.
    const auto aligned = [&](size_t index) {
      Edge* statistic = r.widened(r.input(index));
      const int64_t missing = Recipe::rank_of(x) - 1 - Recipe::rank_of(statistic);
      require(missing >= 0, ErrorCode::InvalidArgument, "input {} has too high a rank", index);
      return r.reshape_to(statistic, {r.op("Shape", {statistic}), r.integers(Recipe::Integers(missing, 1))});
    };
    Recipe::Integers axes = first_axes(is_spatial ? Recipe::rank_of(x) : 2);
    axes.erase(axes.begin() + 1);
    const auto average = [&](Edge* terms) { return r.squeeze(r.op("ReduceMean", {terms, r.integers(axes)}), {0}); };
    Edge* mean = trains ? average(x) : aligned(3);
    Edge* centred = r.op("Sub", {x, mean});
    Edge* variance = trains ? average(r.op("Mul", {centred, centred})) : aligned(4);
    Edge* factor = r.op("Div", {aligned(1), r.op("Sqrt", {r.op("Add", {variance, r.real_like(epsilon, x)})})});
    std::vector<Edge*> results = {r.op("Add", {r.op("Mul", {centred, factor}), aligned(2)})};
    if (r.node().outputs().size() > 1) {
      const auto like = [&](Edge* statistic, size_t index) {
        return r.reshape_to(statistic, {r.op("Shape", {r.input(index)})});
      };
      const auto running = [&](Edge* statistic, size_t index) {
        Edge* past = r.op("Mul", {r.widened(r.input(index)), r.real_like(momentum, x)});
        return r.op("Add", {past, r.op("Mul", {like(statistic, index), r.real_like(1 - momentum, x)})});
      };
      results.insert(results.end(), {running(mean, 3), running(variance, 4), like(mean, 3), like(variance, 4)});
    }
    for (Edge*& result : results) result = r.cast(result, r.input(0)->fact.type);
    return results;
  }

  float epsilon;
  float momentum;
  bool is_spatial;
  bool trains;
};

OperatorPtr make_early_batch_normalization(NodeReader& node) {
  const bool is_usual = node.flag("spatial", true) && node.output_count() == 1;
  return is_usual ? make<BatchNormalization>(node) : make<EarlyBatchNormalization>(node);
}

constexpr OperatorRow kLegacyOperators[] = {
    {"BatchNormalization", 1, 5, {1, 5}, make_early_batch_normalization, 13},
    {"Cast", 1, 1, 1, make<FirstCast>, 5},
    {"GlobalLpPool", 1, 1, 1, make<FirstLpPool, true>, 1},
    {"LpPool", 1, 1, 1, make<FirstLpPool, false>, 1},
    {"Tile", 1, 3, 1, make<FirstTile>, 5},
    {"Upsample", 1, 1, 1, make<FirstUpsample>, 6},
};

}  // namespace

OperatorTable legacy_operators() { return kLegacyOperators; }

}  // namespace turnout
