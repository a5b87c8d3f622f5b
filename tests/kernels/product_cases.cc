#include <cmath>
#include <limits>

#include "kernels/cases.h"

namespace turnout::testing {
namespace {

struct Sizes {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// Each size in turn is long enough to be cut into blocks.
Sizes product_sizes(Builder& b) {
  const int64_t longest = b.between(0, 4);
  const Sizes sizes = {b.size(longest == 0 ? 600 : 30), b.size(longest == 1 ? 2000 : 70),
                       b.size(longest == 2 ? 600 : 140)};
  b.magnitude = 1 + std::sqrt(static_cast<double>(sizes.depth));
  return sizes;
}

void dense(Builder& b) {
  const auto [rows, depth, columns] = product_sizes(b);
  Shape shape = b.one_of<Shape>({{depth}, {rows, depth}, {b.size(3), rows, depth}});
  Edge* y = b.op("MatMul", {b.input(shape), b.parameter({depth, columns})});
  shape.back() = columns;
  b.output(add_epilogue(b, y, shape, shape.size() - 1));
}

void gemm(Builder& b) {
  const auto [rows, depth, columns] = product_sizes(b);
  const bool transpose_a = b.chance(0.3);
  const bool transpose_b = b.chance(0.6);
  Edge* left = b.input(transpose_a ? Shape{depth, rows} : Shape{rows, depth});
  Edge* right = b.parameter(transpose_b ? Shape{columns, depth} : Shape{depth, columns});
  Edge* c =
      b.chance(0.2) ? nullptr : b.parameter(b.one_of<Shape>({{}, {columns}, {1, columns}, {rows, 1}, {rows, columns}}));
  Edge* y = b.op("Gemm", {left, right, c},
                 {{"transA", int64_t{transpose_a}},
                  {"transB", int64_t{transpose_b}},
                  {"alpha", b.one_of({1.0F, 0.5F})},
                  {"beta", b.one_of({1.0F, -2.0F})}});
  b.output(add_epilogue(b, y, {rows, columns}, 1));
}

void shared_weights(Builder& b) {
  const int64_t size = b.size(80, false);
  Edge* weights = b.weight({size, size});
  Edge* x = b.input({b.size(20), size});
  b.output(b.op("MatMul", {x, weights}));
  b.output(b.op("Gemm", {x, weights}, {{"transB", 1}}));
  b.output(b.op("Mul", {b.op("MatMul", {x, weights}), b.weight({size})}));
  b.output(b.op("MatMul", {b.op("Neg", {x}), weights}));
  b.output(b.op("Mul", {b.input({size}), weights}));
  b.magnitude = 1 + std::sqrt(static_cast<double>(size));
}

void batched(Builder& b) {
  const auto [rows, depth, columns] = product_sizes(b);
  const int64_t outer = b.size(3);
  const int64_t inner = b.size(3);
  const Shape left = b.one_of<Shape>({{depth}, {rows, depth}, {inner, rows, depth}, {outer, 1, rows, depth}});
  const Shape right =
      b.one_of<Shape>({{depth}, {inner, depth, columns}, {outer, inner, depth, columns}, {1, depth, columns}});
  b.output(b.op("MatMul", {b.input(left), b.chance(0.3) ? b.weight(right) : b.input(right)}));
}

/// A value of this shape that is stored with its axes in another order.
Edge* transposed_input(Builder& b, const Shape& shape) {
  const Ints order = b.one_of<Ints>({{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 2, 3, 1}, b.permutation(4)});
  Shape stored(4);
  for (size_t axis = 0; axis < 4; ++axis) stored[order[axis]] = shape[axis];
  return b.op("Transpose", {b.input(stored)}, {{"perm", order}});
}

Edge* random_mask(Builder& b, Shape shape) {
  for (int64_t& size : shape) size = b.chance(0.4) ? 1 : size;
  Tensor mask = b.floats({shape.begin() + b.between(0, 2), shape.end()});
  const float hidden = b.one_of({-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::lowest()});
  // Long runs, so that whole rows and whole tiles are hidden.
  bool hides = b.chance(0.5);
  const double changes = b.one_of({0.3, 0.002});
  for (float& value : mask.values<float>()) {
    hides ^= b.chance(changes);
    if (hides) value = hidden;
  }
  return b.input(std::move(mask));
}

void attention(Builder& b) {
  const bool is_long = b.chance(0.2);
  const int64_t batch = b.size(2);
  const int64_t heads = b.size(is_long ? 2 : 5, false);
  const int64_t shared_heads = b.chance(0.2) ? 1 : heads;
  const int64_t queries = b.size(is_long ? 20 : 110);
  const int64_t keys = is_long ? b.between(500, 1100) : b.size(90);
  const int64_t depth = b.size(40);
  Edge* query = transposed_input(b, {batch, heads, queries, depth});
  Edge* key = transposed_input(b, {batch, shared_heads, depth, keys});
  Edge* value = transposed_input(b, {batch, shared_heads, keys, b.size(80)});
  if (b.chance(0.4)) query = b.op("Mul", {query, b.scalar(0.6F)});
  if (b.chance(0.4)) key = b.op("Mul", {b.scalar(-0.6F), key});
  Edge* scores = b.op("MatMul", {query, key});
  if (b.chance(0.5)) scores = b.op("Div", {scores, b.scalar(2.5F)});
  if (b.chance(0.7)) scores = b.op("Add", {scores, random_mask(b, {batch, heads, queries, keys})});
  // A near miss, whose weights no longer sum to 1 along the keys.
  const bool over_queries = b.chance(0.05);
  Edge* weights = b.op("Softmax", {scores}, {{"axis", over_queries ? 2 : -1}});
  if (b.chance(0.5))
    weights = b.op("Where", {b.op("IsNaN", {weights}), b.scalar(b.chance(0.1) ? 0.001F : 0.0F), weights});
  if (b.chance(0.05)) b.output(weights);
  b.output(b.op("Transpose", {b.op("MatMul", {weights, value})},
                {{"perm", b.chance(0.6) ? Ints{0, 2, 1, 3} : b.permutation(4)}}));
  b.magnitude = 2 + (over_queries ? std::sqrt(static_cast<double>(keys)) : 0);
}

}  // namespace

std::vector<KernelCase> product_cases() {
  return {{"Dense", "dense", dense, 120},
          {"Gemm", "dense", gemm},
          {"SharedWeights", "dense", shared_weights, 10},
          {"BatchedMatMul", "matmul", batched},
          {"Attention", "attention", attention, 120}};
}

}  // namespace turnout::testing
