#include "providers/cpu/narrow_product.h"

#include "base/arithmetic.h"
#include "providers/cpu/quantized/work_split.h"

namespace turnout::cpu {

void run_by_panels(const Machine& machine, const PanelLayout& layout, int64_t rows, int64_t depth, const float* bias,
                   float* y, const Finish& finish, FunctionRef<void(const PanelPart&)> multiply) {
  const int64_t columns = layout.columns();
  const auto run_part = [&](const ProductPart& part) {
    // In strips, so that the results are still in the cache when they are finished.
    const int64_t strip = std::max<int64_t>(4, 64 / part.rows);
    for (int64_t begin = part.first_panel; begin < part.end_panel; begin += strip) {
      const int64_t end = std::min(part.end_panel, begin + strip);
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t column = layout.first_column(panel);
        multiply({panel, part.first_row, part.rows, layout.columns_in(panel), bias != nullptr ? bias + column : nullptr,
                  y + part.first_row * columns + column, columns, rows});
      }
      const int64_t first = layout.first_column(begin);
      const int64_t count = std::min(columns, layout.first_column(end)) - first;
      for (int64_t row = part.first_row; row < part.first_row + part.rows; ++row)
        finish_rows(machine.vector, finish, row * columns + first, count, y);
    }
  };
  run_in_parts(*machine.pool, 1, rows, layout.panels(), 0.01 * static_cast<double>(depth * columns), run_part);
}

void multiply_expanded(const VectorKernels& vector, const float* x, int64_t depth, const PanelPart& part,
                       NextPanel next, float* expanded, FunctionRef<void(int64_t, int64_t, float*)> expand) {
  // With few rows the expansion is most of the work, so it must stay in L1. A piece is a whole number of words.
  const int64_t pieces = divide_up(depth, part.all_rows <= 32 ? 64 : kMaxExpandedDepth);
  const int64_t piece = round_up(divide_up(depth, pieces), 8);
  const int64_t share = next.bytes / 4 / pieces;
  for (int64_t first = 0; first < depth; first += piece) {
    const Segment segment = {first, std::min(piece, depth - first)};
    expand(first, segment.length, expanded);
    vector.multiply_panel({.a = x,
                           .a_stride = depth,
                           .segments = {&segment, 1},
                           .panel = expanded,
                           .rows = part.rows,
                           .columns = part.columns,
                           .c = part.y,
                           .c_stride = part.y_stride,
                           .bias = first == 0 ? part.bias : nullptr,
                           .addend = first == 0 ? nullptr : part.y,
                           .addend_stride = part.y_stride,
                           .next_panel = static_cast<const float*>(next.start) + first / piece * share,
                           .next_panel_size = share});
  }
}

}  // namespace turnout::cpu
