// Integer products whose sums are scaled, and perhaps quantised again.

#include "ops/graph_builder.h"
#include "ops/quantized/forwarded_attributes.h"
#include "ops/registry.h"
#include "tensor/narrow_types.h"

namespace turnout {
namespace {

Edge* as_float(GraphBuilder& g, Edge* x) { return g.cast(x, DataType::Float32); }

Edge* product_of_scales(GraphBuilder& g, Edge* a, Edge* b) { return g.op("Mul", {as_float(g, a), as_float(g, b)}); }

Edge* scaled_sums(GraphBuilder& g, Edge* sums, Edge* scale) { return g.op("Mul", {as_float(g, sums), scale}); }

/// The scales are merged first, so that each sum is rounded as in other runtimes.
Edge* requantized(GraphBuilder& g, Edge* sums, Edge* scale, Edge* y_scale, Edge* y_zero_point) {
  Edge* levels = scaled_sums(g, sums, g.op("Div", {scale, g.reshape(as_float(g, y_scale), {})}));
  return g.op("QuantizeLinear", {levels, g.real(1), y_zero_point});
}

/// A parameter with one element loses its axes, which would else be added to a product of vectors.
Edge* scalar_if_single(GraphBuilder& g, Edge* x) { return x->fact.static_size() == 1 ? g.reshape(x, {}) : x; }

/// A vector has an entry for each row.
Edge* by_rows(GraphBuilder& g, Edge* x) {
  x = scalar_if_single(g, x);
  return GraphBuilder::rank_of(x) == 1 ? g.unsqueeze(x, {1}) : x;
}

Edge* plus_bias(GraphBuilder& g, Edge* x, Edge* bias) { return bias != nullptr ? g.op("Add", {x, bias}) : x; }

struct QLinearMatMul final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* sums = nullptr;
    if (is_byte_integer(g.input(0)->fact.type) && is_byte_integer(g.input(3)->fact.type)) {
      sums = g.op("MatMulInteger", {g.input(0), g.input(3), g.input(2), g.input(5)});
    } else {
      sums = g.op("MatMul", {g.op("Sub", {as_float(g, g.input(0)), by_rows(g, as_float(g, g.input(2)))}),
                             g.op("Sub", {as_float(g, g.input(3)), as_float(g, g.input(5))})});
    }
    Edge* scale = product_of_scales(g, by_rows(g, g.input(1)), scalar_if_single(g, g.input(4)));
    return {requantized(g, sums, scale, g.input(6), g.input(7))};
  }
};

struct QLinearConv final : FunctionOp {
  explicit QLinearConv(NodeReader& node) : attributes(window_attributes(node)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* sums = g.ops(1, "ConvInteger", {g.input(0), g.input(3), g.input(2), g.input(5)}, attributes).front();
    GraphBuilder::Integers by_filter(GraphBuilder::rank_of(sums) - 1, 1);
    by_filter[0] = -1;
    if (g.input(8) != nullptr) {
      Edge* bias = g.reshape_to(g.input(8), {g.size_of(g.input(3), 0)});
      sums = g.op("Add", {sums, g.reshape(bias, by_filter)});
    }
    Edge* scale = product_of_scales(g, g.reshape(g.input(1), {}), g.reshape(g.input(4), by_filter));
    return {requantized(g, sums, scale, g.input(6), g.input(7))};
  }

  PlainAttributes attributes;
};

struct QGemm final : FunctionOp {
  explicit QGemm(NodeReader& node)
      : alpha(node.real("alpha", 1.0F)), transpose_a(node.flag("transA")), transpose_b(node.flag("transB")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* a = transpose_a ? g.transpose(g.input(0), {1, 0}) : g.input(0);
    Edge* b = transpose_b ? g.transpose(g.input(3), {1, 0}) : g.input(3);
    Edge* sums = plus_bias(g, g.op("MatMulInteger", {a, b, g.input(2), g.input(5)}), g.input(6));
    Edge* scale = product_of_scales(g, product_of_scales(g, g.real(alpha), g.input(1)), g.input(4));
    return {g.input(7) != nullptr ? requantized(g, sums, scale, g.input(7), g.input(8)) : scaled_sums(g, sums, scale)};
  }

  float alpha;
  bool transpose_a;
  bool transpose_b;
};

struct MatMulIntegerToFloat final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* sums = g.op("MatMulInteger", {g.input(0), g.input(1), g.input(4), g.input(5)});
    Edge* scale = product_of_scales(g, scalar_if_single(g, g.input(2)), scalar_if_single(g, g.input(3)));
    return {g.cast(plus_bias(g, scaled_sums(g, sums, scale), g.widened(g.input(6))), g.input(2)->fact.type)};
  }
};

struct DynamicQuantizeMatMul final : FunctionOp {
  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const std::vector<Edge*> a = g.ops(3, "DynamicQuantizeLinear", {g.input(0)});
    return {
        g.op("com.microsoft.MatMulIntegerToFloat", {a[0], g.input(1), a[1], g.input(2), a[2], g.input(3), g.input(4)})};
  }
};

constexpr OperatorRow kScaledProductOperators[] = {
    {"QLinearConv", 10, {8, 9}, 1, make<QLinearConv>},
    {"QLinearMatMul", 10, 8, 1, make<QLinearMatMul>},
    in_domain(kMicrosoftDomain, {"DynamicQuantizeMatMul", 1, {3, 5}, 1, make<DynamicQuantizeMatMul>}),
    in_domain(kMicrosoftDomain, {"MatMulIntegerToFloat", 1, {4, 7}, 1, make<MatMulIntegerToFloat>}),
    in_domain(kMicrosoftDomain, {"QGemm", 1, {6, 9}, 1, make<QGemm>}),
};

}  // namespace

OperatorTable scaled_product_operators() { return kScaledProductOperators; }

}  // namespace turnout
