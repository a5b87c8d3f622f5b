// Operators that ONNX had as experiments until opset 10, and that old converters wrote.

#include "base/error.h"
#include "ops/graph_builder.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Affine, and Scale, which has no addend.
struct ScaledInput final : FunctionOp {
  ScaledInput(NodeReader& node, bool is_affine)
      : factor(node.real(is_affine ? "alpha" : "scale", 1)), addend(is_affine ? node.real("beta", 0) : 0) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* y = g.op("Mul", {g.input(0), g.real_like(factor, g.input(0))});
    return {addend != 0 ? g.op("Add", {y, g.real_like(addend, y)}) : y};
  }

  float factor;
  float addend;
};

/// alpha * f(beta * x)
struct ScaledActivation final : FunctionOp {
  ScaledActivation(NodeReader& node, bool is_tanh)
      : alpha(node.real("alpha")), beta(node.real("beta")), is_tanh(is_tanh) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* y = g.op(is_tanh ? "Tanh" : "Softplus", {g.op("Mul", {g.input(0), g.real_like(beta, g.input(0))})});
    return {g.op("Mul", {y, g.real_like(alpha, y)})};
  }

  float alpha;
  float beta;
  bool is_tanh;
};

struct FirstThresholdedRelu final : FunctionOp {
  explicit FirstThresholdedRelu(NodeReader& node) : alpha(node.real("alpha", 1)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("ThresholdedRelu", {g.input(0)}, {{"alpha", alpha}})};
  }

  float alpha;
};

const Dims& image_shape(GraphBuilder& g) {
  const Dims& shape = GraphBuilder::shape_of(g.input(0));
  require(shape.size() == 4, ErrorCode::InvalidArgument, "expected [batch, channels, height, width], got {}",
          to_string(shape));
  return shape;
}

struct ImageScaler final : FunctionOp {
  explicit ImageScaler(NodeReader& node) : scale(node.real("scale", 1)), bias(node.reals("bias")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const Dim channels = image_shape(g)[1];
    Edge* y = g.op("Mul", {g.input(0), g.real_like(scale, g.input(0))});
    if (bias.empty()) return {y};
    require_equal(channels, std::ssize(bias), "the numbers of channels and of biases");
    return {g.op("Add", {y, g.reshape(g.cast(g.constant(make_vector(bias)), y->fact.type), {-1, 1, 1})})};
  }

  float scale;
  std::vector<float> bias;
};

/// The border is left, top, right and bottom. A height and a width, if given, take the place of the last two.
struct Crop final : FunctionOp {
  explicit Crop(NodeReader& node) : border(node.integers("border")), size(node.integers("scale")) {
    const auto is_size = [](int64_t value) { return value >= 0 && value <= INT32_MAX; };
    require(border.size() == 4 && std::ranges::all_of(border, is_size), ErrorCode::InvalidGraph,
            "the attribute 'border' must hold four sizes");
    require((size.empty() || size.size() == 2) && std::ranges::all_of(size, is_size), ErrorCode::InvalidGraph,
            "the attribute 'scale' must hold a height and a width");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    for (const int64_t axis : {2, 3}) {
      const int64_t before = border[3 - axis];
      const int64_t after = border[5 - axis];
      const int64_t needed = before + (size.empty() ? after : size[axis - 2]);
      const Dim available = image_shape(g)[axis];
      require(!available.is_constant() || needed <= available.value(), ErrorCode::InvalidArgument,
              "the crop needs {} pixels along axis {}, but the image has {}", needed, axis, available.to_string());
      if (size.empty()) {
        x = g.slice(x, axis, before, after != 0 ? -after : INT64_MAX);
      } else {
        // Slice would hide an image that is too small.
        Edge* kept = g.op("Range", {g.integer(before), g.integer(needed), g.integer(1)});
        x = available.is_constant() ? g.slice(x, axis, before, needed) : g.op("Gather", {x, kept}, {{"axis", axis}});
      }
    }
    return {x};
  }

  std::vector<int64_t> border;
  std::vector<int64_t> size;
};

struct DynamicSlice final : FunctionOp {
  Traits traits() const override { return {.shape_inputs = 0b1110}; }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Slice", {g.input(0), g.input(1), g.input(2), g.input(3)})};
  }
};

/// As in onnxruntime, the statistics span the batch.
struct FirstMeanVarianceNormalization final : FunctionOp {
  explicit FirstMeanVarianceNormalization(NodeReader& node)
      : axes(node.flag("across_channels") ? GraphBuilder::Integers{0, 1, 2, 3} : GraphBuilder::Integers{0, 2, 3}),
        scales(node.flag("normalize_variance", true)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    if (scales) return {g.op("MeanVarianceNormalization", {x}, {{"axes", axes}})};
    return {g.op("Sub", {x, g.op("ReduceMean", {x, g.integers(axes)})})};
  }

  GraphBuilder::Integers axes;
  bool scales;
};

constexpr OperatorRow kExperimentalOperators[] = {
    {"Affine", 1, 1, 1, make<ScaledInput, true>, 9},
    {"Crop", 1, 1, 1, make<Crop>, 9},
    {"DynamicSlice", 1, {3, 4}, 1, make<DynamicSlice>, 9},
    {"ImageScaler", 1, 1, 1, make<ImageScaler>, 9},
    {"MeanVarianceNormalization", 1, 1, 1, make<FirstMeanVarianceNormalization>, 8},
    {"ParametricSoftplus", 1, 1, 1, make<ScaledActivation, false>, 9},
    {"Scale", 1, 1, 1, make<ScaledInput, false>, 9},
    {"ScaledTanh", 1, 1, 1, make<ScaledActivation, true>, 9},
    {"ThresholdedRelu", 1, 1, 1, make<FirstThresholdedRelu>, 9},
};

}  // namespace

OperatorTable experimental_operators() { return kExperimentalOperators; }

}  // namespace turnout
