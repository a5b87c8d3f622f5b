// First forms of operators, which differ too much from the later ones for a constructor to absorb.

#include <algorithm>
#include <cmath>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/graph_builder.h"
#include "ops/nn/normalization.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Names its type.
struct FirstCast final : FunctionOp {
  explicit FirstCast(NodeReader& node)
      : to(node.choice<DataType>("to", {"UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64",
                                        "STRING", "BOOL", "FLOAT16", "DOUBLE", "UINT32", "UINT64"})) {
    require(to != DataType::Undefined, ErrorCode::InvalidGraph, "the attribute 'to' is required");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override { return {g.cast(g.input(0), to)}; }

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

struct FirstUpsample final : FunctionOp {
  explicit FirstUpsample(NodeReader& node)
      : scales{1, 1, node.real("height_scale"), node.real("width_scale")},
        mode(node.choice<int>("mode", {"nearest", "bilinear"}) == 0 ? "nearest" : "linear") {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Resize", {g.input(0), nullptr, g.constant(make_vector(scales))},
                 {{"mode", mode}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
  }

  std::vector<float> scales;
  std::string mode;
};

/// Its p need not be whole.
struct FirstLpPool final : FunctionOp {
  FirstLpPool(NodeReader& node, bool is_global) : pool(is_global ? "GlobalLpPool" : "LpPool"), p(node.real("p", 2.0F)) {
    require(p > 0, ErrorCode::InvalidGraph, "p must be positive, but is {}", p);
    for (const char* name : {"kernel_shape", "strides", "pads"}) {
      if (node.has(name)) settings.emplace(name, node.integers(name));
    }
    if (node.has("auto_pad")) settings.emplace("auto_pad", node.text("auto_pad"));
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.widened(g.input(0));
    Edge* power = g.real_like(p, x);
    Edge* sums = g.op(pool, {g.op("Pow", {g.op("Abs", {x}), power})}, settings);
    return {g.cast(g.op("Pow", {sums, g.op("Reciprocal", {power})}), g.input(0)->fact.type)};
  }

  std::string pool;
  float p;
  PlainAttributes settings = {{"p", 1}};
};

/// With statistics for each position, or in training, which the further outputs ask for: the running mean and
/// variance, then those of the batch.
struct EarlyBatchNormalization final : FunctionOp {
  explicit EarlyBatchNormalization(NodeReader& node)
      : epsilon(node.real("epsilon", 1e-5F)),
        momentum(node.real("momentum", 0.9F)),
        is_spatial(node.flag("spatial", true)),
        trains(node.output_count() > 1 && !node.flag("is_test")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.widened(g.input(0));
    require_least_rank(GraphBuilder::shape_of(x), 2);
    // Without the batch's axis, so that each statistic broadcasts.
    const auto aligned = [&](size_t index) {
      Edge* statistic = g.widened(g.input(index));
      const int64_t missing = GraphBuilder::rank_of(x) - 1 - GraphBuilder::rank_of(statistic);
      require(missing >= 0, ErrorCode::InvalidArgument, "input {} has too high a rank", index);
      return g.reshape_to(statistic, {g.op("Shape", {statistic}), g.integers(GraphBuilder::Integers(missing, 1))});
    };
    GraphBuilder::Integers axes = first_axes(is_spatial ? GraphBuilder::rank_of(x) : 2);
    axes.erase(axes.begin() + 1);
    const auto average = [&](Edge* terms) { return g.squeeze(g.op("ReduceMean", {terms, g.integers(axes)}), {0}); };
    Edge* mean = trains ? average(x) : aligned(3);
    Edge* centred = g.op("Sub", {x, mean});
    Edge* variance = trains ? average(g.op("Mul", {centred, centred})) : aligned(4);
    Edge* factor = g.op("Div", {aligned(1), g.op("Sqrt", {g.op("Add", {variance, g.real_like(epsilon, x)})})});
    std::vector<Edge*> results = {g.op("Add", {g.op("Mul", {centred, factor}), aligned(2)})};
    if (g.node().outputs().size() > 1) {
      const auto like = [&](Edge* statistic, size_t index) {
        return g.reshape_to(statistic, {g.op("Shape", {g.input(index)})});
      };
      const auto running = [&](Edge* statistic, size_t index) {
        Edge* past = g.op("Mul", {g.widened(g.input(index)), g.real_like(momentum, x)});
        return g.op("Add", {past, g.op("Mul", {like(statistic, index), g.real_like(1 - momentum, x)})});
      };
      results.insert(results.end(), {running(mean, 3), running(variance, 4), like(mean, 3), like(variance, 4)});
    }
    for (Edge*& result : results) result = g.cast(result, g.input(0)->fact.type);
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
