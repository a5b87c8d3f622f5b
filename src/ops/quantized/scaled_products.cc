// Integer products whose sums are scaled, and perhaps quantised again.

#include "ops/quantized/forwarded_attributes.h"
#include "ops/recipe.h"
#include "ops/registry.h"
#include "tensor/narrow_types.h"

namespace turnout {
namespace {

Edge* as_float(Recipe& r, Edge* x) { return r.cast(x, DataType::Float32); }

Edge* product_of_scales(Recipe& r, Edge* a, Edge* b) { return r.op("Mul", {as_float(r, a), as_float(r, b)}); }

Edge* scaled_sums(Recipe& r, Edge* sums, Edge* scale) { return r.op("Mul", {as_float(r, sums), scale}); }

/// The scales are merged first, so that each sum is rounded as in other runtimes.
Edge* requantized(Recipe& r, Edge* sums, Edge* scale, Edge* y_scale, Edge* y_zero_point) {
  Edge* levels = scaled_sums(r, sums, r.op("Div", {scale, r.reshape(as_float(r, y_scale), {})}));
  return r.op("QuantizeLinear", {levels, r.real(1), y_zero_point});
}

/// A parameter with one element loses its axes, which would else be added to a product of vectors.
Edge* scalar_if_single(Recipe& r, Edge* x) { return x->fact.static_size() == 1 ? r.reshape(x, {}) : x; }

/// A vector has an entry for each row.
Edge* by_rows(Recipe& r, Edge* x) {
  x = scalar_if_single(r, x);
  return Recipe::rank_of(x) == 1 ? r.unsqueeze(x, {1}) : x;
}

Edge* plus_bias(Recipe& r, Edge* x, Edge* bias) { return bias != nullptr ? r.op("Add", {x, bias}) : x; }

struct QLinearMatMul final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* sums = nullptr;
    if (is_byte_integer(r.input(0)->fact.type) && is_byte_integer(r.input(3)->fact.type)) {
      sums = r.op("MatMulInteger", {r.input(0), r.input(3), r.input(2), r.input(5)});
    } else {
      sums = r.op("MatMul", {r.op("Sub", {as_float(r, r.input(0)), by_rows(r, as_float(r, r.input(2)))}),
                             r.op("Sub", {as_float(r, r.input(3)), as_float(r, r.input(5))})});
    }
    Edge* scale = product_of_scales(r, by_rows(r, r.input(1)), scalar_if_single(r, r.input(4)));
    return {requantized(r, sums, scale, r.input(6), r.input(7))};
  }
};

struct QLinearConv final : Composite {
  explicit QLinearConv(NodeReader& node) : attributes(window_attributes(node)) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* sums = r.ops(1, "ConvInteger", {r.input(0), r.input(3), r.input(2), r.input(5)}, attributes).front();
    Recipe::Integers by_filter(Recipe::rank_of(sums) - 1, 1);
    by_filter[0] = -1;
    if (r.input(8) != nullptr) {
      Edge* bias = r.reshape_to(r.input(8), {r.size_of(r.input(3), 0)});
      sums = r.op("Add", {sums, r.reshape(bias, by_filter)});
    }
    Edge* scale = product_of_scales(r, r.reshape(r.input(1), {}), r.reshape(r.input(4), by_filter));
    return {requantized(r, sums, scale, r.input(6), r.input(7))};
  }

  PlainAttributes attributes;
};

struct QGemm final : Composite {
  explicit QGemm(NodeReader& node)
      : alpha(node.real("alpha", 1.0F)), transpose_a(node.flag("transA")), transpose_b(node.flag("transB")) {}

  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* a = transpose_a ? r.transpose(r.input(0), {1, 0}) : r.input(0);
    Edge* b = transpose_b ? r.transpose(r.input(3), {1, 0}) : r.input(3);
    Edge* sums = plus_bias(r, r.op("MatMulInteger", {a, b, r.input(2), r.input(5)}), r.input(6));
    Edge* scale = product_of_scales(r, product_of_scales(r, r.real(alpha), r.input(1)), r.input(4));
    return {r.input(7) != nullptr ? requantized(r, sums, scale, r.input(7), r.input(8)) : scaled_sums(r, sums, scale)};
  }

  float alpha;
  bool transpose_a;
  bool transpose_b;
};

struct MatMulIntegerToFloat final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    Edge* sums = r.op("MatMulInteger", {r.input(0), r.input(1), r.input(4), r.input(5)});
    Edge* scale = product_of_scales(r, scalar_if_single(r, r.input(2)), scalar_if_single(r, r.input(3)));
    return {r.cast(plus_bias(r, scaled_sums(r, sums, scale), r.widened(r.input(6))), r.input(2)->fact.type)};
  }
};

struct DynamicQuantizeMatMul final : Composite {
  std::vector<Edge*> expand(Recipe& r) const override {
    const std::vector<Edge*> a = r.ops(3, "DynamicQuantizeLinear", {r.input(0)});
    return {
        r.op("com.microsoft.MatMulIntegerToFloat", {a[0], r.input(1), a[1], r.input(2), a[2], r.input(3), r.input(4)})};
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
