#include "ops/attention/fused_attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/inference.h"
#include "ops/math/matmul.h"

namespace turnout {
namespace {

/// The strides of a tensor seen through `order`, with 0 wherever it can broadcast.
Strides strides_through(const Tensor& tensor, const std::vector<int64_t>& order) {
  return permuted(broadcast_strides(tensor.shape(), tensor.shape()), order);
}

void softmax_in_place(std::vector<double>& scores, bool zeroes_nan) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double score : scores) largest = std::max(largest, score);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score = zeroes_nan && std::isnan(sum) ? 0 : score / sum;
}

}  // namespace

Dims FusedAttention::scores_shape(const Dims& query, const Dims& key, const Dims* mask) const {
  const Dims scores = matmul_shape(permuted(query, query_order), permuted(key, key_order));
  return mask != nullptr ? broadcast_shapes(scores, *mask) : scores;
}

void FusedAttention::infer(Inference& node) const {
  const size_t rank = query_order.size();
  const Dims scores = scores_shape(node.shape_of_rank(0, rank), node.shape_of_rank(1, rank),
                                   node.has_input(3) ? &node.shape(3) : nullptr);
  node.set_shape(0, permuted(matmul_shape(scores, permuted(node.shape_of_rank(2, rank), value_order)), output_order));
}

AttentionLayout::AttentionLayout(const FusedAttention& attention, const Operands& operands) {
  const size_t rank = attention.query_order.size();
  std::vector<int64_t> output_source(rank);
  for (size_t axis = 0; axis < rank; ++axis) output_source[attention.output_order[axis]] = static_cast<int64_t>(axis);
  Shape shape = permuted(operands.output().shape(), output_source);
  queries = shape[rank - 2];
  width = shape[rank - 1];
  depth = operands.input(Query).shape().back();
  keys = operands.input(Value).shape()[attention.value_order[rank - 2]];

  const Tensor* mask = operands.optional_input(Mask);
  std::vector<Strides> strides = {
      strides_through(operands.input(Query), attention.query_order),
      strides_through(operands.input(Key), attention.key_order),
      strides_through(operands.input(Value), attention.value_order),
      broadcast_strides(mask != nullptr ? mask->shape() : Shape(), shape),
      strides_through(operands.output(), output_source),
  };
  for (size_t operand = 0; operand < kOperandCount; ++operand) {
    row_strides[operand] = strides[operand][rank - 2];
    column_strides[operand] = strides[operand][rank - 1];
  }
  shape.resize(rank - 2);
  heads = LoopNest(shape, strides);
}

void FusedAttention::evaluate(const Operands& operands) const {
  using Layout = AttentionLayout;
  const Layout layout(*this, operands);
  std::vector<double> weights(layout.keys);
  for (int64_t head = 0; head < layout.heads.outer_count(0); ++head) {
    int64_t starts[Layout::kOperandCount];
    for (size_t operand = 0; operand < Layout::kOperandCount; ++operand)
      starts[operand] = layout.heads.outer_offset(operand, head, 0);
    const auto index = [&](size_t operand, int64_t row, int64_t column) {
      return starts[operand] + row * layout.row_strides[operand] + column * layout.column_strides[operand];
    };
    const auto at = [&](size_t operand, int64_t row, int64_t column) -> double {
      return operands.input(operand).data<float>()[index(operand, row, column)];
    };
    for (int64_t query = 0; query < layout.queries; ++query) {
      for (int64_t key = 0; key < layout.keys; ++key) {
        double product = 0;
        for (int64_t d = 0; d < layout.depth; ++d) product += at(Layout::Query, query, d) * at(Layout::Key, d, key);
        // Rounded as the unfused nodes round it: a mask of the lowest float swallows the product.
        weights[key] = static_cast<float>(
            scale * product + (operands.optional_input(Layout::Mask) != nullptr ? at(Layout::Mask, query, key) : 0));
      }
      softmax_in_place(weights, zeroes_nan_weights);
      for (int64_t column = 0; column < layout.width; ++column) {
        double sum = 0;
        for (int64_t key = 0; key < layout.keys; ++key) sum += weights[key] * at(Layout::Value, key, column);
        operands.output().data<float>()[index(Layout::Output, query, column)] = static_cast<float>(sum);
      }
    }
  }
}

}  // namespace turnout
