#include "providers/cpu/element_program.h"

#include <algorithm>

namespace turnout::cpu {
namespace {

// The longest chain's results then take 32 KB, the smallest L1 in use.
constexpr int64_t kElementTile = 512;

/// Makes one long row of a block whose rows follow each other, so that short rows still fill the vectors.
void join_rows(ElementBlock& block) {
  const auto is_flat = [&block](const ElementSource& source) {
    return source.row_stride == (source.repeats ? 0 : block.columns);
  };
  if (block.target_stride != block.columns || !is_flat(block.a) || !is_flat(block.b)) return;
  block.columns *= block.rows;
  block.rows = 1;
}

}  // namespace

ElementProgram::Operand ElementProgram::append(ElementFunction function, Operand a, Operand b) {
  instructions_.push_back({function, a, b});
  return {Operand::Kind::Result, instructions_.size() - 1};
}

ElementProgram::Operand ElementProgram::append(const ElementProgram& unary, Operand input) {
  const size_t offset = instructions_.size();
  const auto moved = [&](Operand operand) {
    if (operand.kind == Operand::Kind::Result) operand.index += offset;
    return operand.kind == Operand::Kind::Input ? input : operand;
  };
  Operand result = input;
  for (const Instruction& step : unary.instructions_) result = append(step.function, moved(step.a), moved(step.b));
  return result;
}

double ElementProgram::cost() const {
  double total = kStreamingCost;
  for (const Instruction& step : instructions_) total += step.function.op >= ElementOp::Exp ? 0.25 : 0.04;
  return total;
}

void ElementProgram::run(const VectorKernels& vector, std::span<const ElementSource> inputs, float* target,
                         int64_t target_stride, int64_t rows, int64_t columns) const {
  // One more than the limit, for an Add and a Clamp in front of an epilogue's chain.
  alignas(kAlignment) float results[kMaxInstructions + 1][kElementTile];
  const bool is_tiled = instructions_.size() > 1;
  const int64_t tile_columns = is_tiled ? std::min(columns, kElementTile) : columns;
  const int64_t tile_rows = is_tiled ? kElementTile / tile_columns : rows;
  for (int64_t row = 0; row < rows; row += tile_rows) {
    for (int64_t column = 0; column < columns; column += tile_columns) {
      const int64_t width = std::min(tile_columns, columns - column);
      const auto source_of = [&](const Operand& operand) -> ElementSource {
        if (operand.kind == Operand::Kind::Scalar) return {&operand.value, 0, true};
        if (operand.kind == Operand::Kind::Result) return {results[operand.index], width, false};
        ElementSource source = inputs[operand.index];
        source.data += row * source.row_stride + (source.repeats ? 0 : column);
        return source;
      };
      for (size_t index = 0; index < instructions_.size(); ++index) {
        const Instruction& step = instructions_[index];
        const bool is_last = index + 1 == instructions_.size();
        ElementBlock block = {.a = source_of(step.a),
                              .b = source_of(step.b),
                              .target = is_last ? target + row * target_stride + column : results[index],
                              .target_stride = is_last ? target_stride : width,
                              .rows = std::min(tile_rows, rows - row),
                              .columns = width};
        join_rows(block);
        vector.map_block(step.function, block);
      }
    }
  }
}

}  // namespace turnout::cpu
