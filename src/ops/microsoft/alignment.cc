// The operators with which onnxruntime's export of Whisper finds the time of each word.
#include <algorithm>
#include <limits>

#include "ops/attention/attention_steps.h"
#include "ops/common/checks.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// The windows along one axis, whose elements make a new last axis.
struct UnfoldTensor final : FunctionOp {
  explicit UnfoldTensor(NodeReader& node)
      : axis(node.integer("dim", -1)), size(node.integer("size")), step(node.integer("step", 1)) {
    require(size > 0 && step > 0, ErrorCode::InvalidGraph, "the size and the step must be positive");
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    const size_t rank = GraphBuilder::shape_of(x).size();
    const auto along = static_cast<int64_t>(normalize_axis(axis, rank));
    const Dim& length = GraphBuilder::shape_of(x)[along];
    require(!length.is_constant() || size <= length.value(), ErrorCode::InvalidArgument,
            "a window of {} does not fit into a size of {}", size, length.to_string());
    // There is always one window, so that Gather refuses an axis that is too short.
    Edge* end = g.op("Max", {g.op("Sub", {g.size_of(x, along), g.integer(size - 1)}), g.integer(1)});
    Edge* starts = g.op("Range", {g.integer(0), g.reshape(end, {}), g.integer(step)});
    Edge* places = g.op("Add", {g.unsqueeze(starts, {1}), g.count_to(g.integer(size))});
    GraphBuilder::Integers order = first_axes(rank + 1);
    std::rotate(order.begin() + along + 1, order.begin() + along + 2, order.end());
    return {g.transpose(g.op("Gather", {x, places}, {{"axis", along}}), order)};
  }

  int64_t axis;
  int64_t size;
  int64_t step;
};

/// The cheapest path through a matrix of costs, from corner to corner, as a row of rows and a row of columns.
struct DynamicTimeWarping final : Operator {
  enum class Move : uint8_t { Diagonal, Down, Right };

  Traits traits() const override { return {.is_dynamic = true}; }

  static void require_matrix(const Dims& shape) {
    const bool is_matrix = shape.size() == 2 || (shape.size() == 3 && !provably_differ(shape[0], 1));
    require(is_matrix && product(shape) != 0, ErrorCode::InvalidArgument,
            "the costs must be one matrix that is not empty, but are {}", to_string(shape));
  }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Int32);
    node.set_shape(0, {2, Dim::fresh()});
    require(node.type(0) == DataType::Float32, ErrorCode::InvalidGraph, "the costs must be floats");
    require_matrix(node.shape(0));
  }

  /// The move by which each cell is reached most cheaply.
  static std::vector<Move> best_moves(const float* costs, int64_t rows, int64_t columns) {
    constexpr float kUnreachable = std::numeric_limits<float>::infinity();
    std::vector<Move> moves(rows * columns);
    std::vector<float> totals(columns, kUnreachable);
    for (int64_t row = 0; row < rows; ++row) {
      float diagonal = row == 0 ? 0 : kUnreachable;
      float left = kUnreachable;
      for (int64_t column = 0; column < columns; ++column) {
        const float above = totals[column];
        // Whisper's rule: any tie goes to the right.
        Move& move = moves[row * columns + column] = Move::Right;
        if (diagonal < above && diagonal < left) move = Move::Diagonal;
        if (above < diagonal && above < left) move = Move::Down;
        const float before = move == Move::Diagonal ? diagonal : move == Move::Down ? above : left;
        totals[column] = left = before + costs[row * columns + column];
        diagonal = above;
      }
    }
    return moves;
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Tensor& costs = operands.inputs[0]->tensor();
    require_matrix(to_dims(costs.shape()));
    const int64_t columns = costs.shape().back();
    const int64_t rows = costs.size() / columns;
    const std::vector<Move> moves = best_moves(costs.data<float>(), rows, columns);
    std::vector<std::pair<int64_t, int64_t>> path = {{rows - 1, columns - 1}};
    for (auto [row, column] = path.back(); row != 0 || column != 0; path.emplace_back(row, column)) {
      const Move move = row == 0 ? Move::Right : column == 0 ? Move::Down : moves[row * columns + column];
      if (move != Move::Right) --row;
      if (move != Move::Down) --column;
    }
    const int64_t length = std::ssize(path);
    Tensor result(DataType::Int32, {2, length});
    for (int64_t i = 0; i < length; ++i) {
      result.data<int32_t>()[i] = static_cast<int32_t>(path[length - 1 - i].first);
      result.data<int32_t>()[length + i] = static_cast<int32_t>(path[length - 1 - i].second);
    }
    operands.outputs[0] = std::move(result);
  }
};

constexpr OperatorRow kAlignmentOperators[] = {
    in_domain(kMicrosoftDomain, {"DynamicTimeWarping", 1, 1, 1, make<DynamicTimeWarping>}),
    in_domain(kMicrosoftDomain, {"UnfoldTensor", 1, 1, 1, make<UnfoldTensor>}),
};

}  // namespace

OperatorTable microsoft_alignment_operators() { return kAlignmentOperators; }

}  // namespace turnout
