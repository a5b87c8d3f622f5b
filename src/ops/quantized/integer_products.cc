#include "ops/quantized/integer_products.h"

#include <functional>

#include "ops/common/broadcast.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/math/matmul.h"
#include "ops/registry.h"
#include "tensor/narrow_types.h"

namespace turnout {
namespace {

void infer_integer_types(Inference& node) {
  node.set_type(0, DataType::Int32);
  for (size_t i = 0; i < 2; ++i) {
    require(is_byte_integer(node.type(i)), ErrorCode::InvalidGraph, "input {} must hold int8 or uint8, but holds {}", i,
            type_name(node.type(i)));
    require(!node.has_input(i + 2) || node.type(i + 2) == node.type(i), ErrorCode::InvalidGraph,
            "input {} must have the type of input {}, whose zero point it is", i + 2, i);
  }
}

/// One element, or a vector of `count`.
void require_one_or_each(const Inference& node, size_t index, const Dim& count) {
  if (!node.has_input(index)) return;
  if (provably_differ(product(node.shape(index)), 1)) require_shape(node, index, {count});
}

/// x less its zero points. A vector of those lies along the axis that has `axes_after` others after it.
Tensor centered(const Tensor& x, const Tensor* zero_point, size_t axes_after) {
  Tensor result = converted<double>(x);
  if (zero_point == nullptr || x.size() == 0) return result;
  Shape shape = zero_point->size() == 1 ? Shape() : zero_point->shape();
  if (shape.size() == 1) shape.resize(1 + axes_after, 1);
  combine<double>(result, reshaped(converted<double>(*zero_point), shape), result, std::minus<>());
  return result;
}

/// Doubles hold every sum exactly.
void multiply_exactly(const Operator& product, const Tensor& x, const Tensor& weights, Tensor& y) {
  Tensor sums(DataType::Float64, y.shape());
  const Tensor* inputs[] = {&x, &weights};
  Tensor* outputs[] = {&sums};
  product.evaluate({inputs, outputs});
  convert_elements(converted<int64_t>(sums), y);
}

constexpr OperatorRow kIntegerProductOperators[] = {
    {"ConvInteger", 10, {2, 4}, 1, make<ConvInteger>},
    {"MatMulInteger", 10, {2, 4}, 1, make<MatMulInteger>},
};

}  // namespace

OperatorTable integer_product_operators() { return kIntegerProductOperators; }

void MatMulInteger::infer(Inference& node) const {
  infer_integer_types(node);
  node.set_shape(0, matmul_shape(node.shape(0), node.shape(1)));
  for (size_t i = 0; i < 2; ++i) {
    if (!node.has_input(i + 2)) continue;
    Dims shape = node.shape(i);
    shape.end()[i == 0 || shape.size() == 1 ? -1 : -2] = 1;
    if (node.shape(i + 2).size() > 1) {
      require_broadcasts_to(node, i + 2, shape);
    } else {
      require_one_or_each(node, i + 2, shape.end()[i == 0 && shape.size() > 1 ? -2 : -1]);
    }
  }
}

void MatMulInteger::evaluate(const Operands& operands) const {
  multiply_exactly(MatMul(), centered(operands.input(0), operands.optional_input(2), 1),
                   centered(operands.input(1), operands.optional_input(3), 0), operands.output());
}

void ConvInteger::infer(Inference& node) const {
  infer_integer_types(node);
  require_scalar(node, 2);
  const size_t rank = node.shape(node.input(1).shape ? 1 : 0).size();
  const Dims shape = conv.result_shape(node.shape_of_rank(0, rank), node.shape_of_rank(1, rank));
  node.set_shape(0, shape);
  require_one_or_each(node, 3, shape[1]);
}

void ConvInteger::evaluate(const Operands& operands) const {
  const Tensor& weights = operands.input(1);
  multiply_exactly(conv, centered(operands.input(0), operands.optional_input(2), 0),
                   centered(weights, operands.optional_input(3), weights.shape().size() - 1), operands.output());
}

}  // namespace turnout
