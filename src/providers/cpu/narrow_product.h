#pragma once

#include <cstring>

#include "providers/cpu/gemm_plan.h"

// What the products share whose packed weights are narrower than floats. For a few rows, which wait for memory, they
// are widened in registers. For more, each panel is expanded into the cache once, and the float kernel does the rest.

namespace turnout::cpu {

/// Expanding the weights takes as long as a few rows do without.
inline constexpr int64_t kMaxUnexpandedRows = 3;

/// Some rows of the result, in one panel's columns.
struct PanelPart {
  int64_t panel;
  int64_t first_row;
  int64_t rows;
  int64_t columns;
  const float* bias;
  float* y;
  int64_t y_stride;
  /// Of the whole product. The order of the sums may depend on this, but not on how the threads share the rows.
  int64_t all_rows;
};

/// Calls `multiply` for every part of `y`, on all threads, and applies the finish. Of `layout` only the columns count.
void run_by_panels(const Machine& machine, const PanelLayout& layout, int64_t rows, int64_t depth, const float* bias,
                   float* y, const Finish& finish, FunctionRef<void(const PanelPart&)> multiply);

/// What the next panel will be expanded from.
struct NextPanel {
  const void* start;
  int64_t bytes;
};

inline constexpr int64_t kMaxExpandedDepth = 768;

/// `x` is the part's first row, and `expanded` has room for kMaxExpandedDepth rows of a panel. `expand` writes `count`
/// rows of the panel as floats.
void multiply_expanded(const VectorKernels& vector, const float* x, int64_t depth, const PanelPart& part,
                       NextPanel next, float* expanded,
                       FunctionRef<void(int64_t first, int64_t count, float* target)> expand);

/// Packs a matrix of `Element`, which may be misaligned, and is [columns, depth] if it is transposed.
template <typename Element>
void pack_narrow(ThreadPool& pool, const PanelLayout& layout, const void* source, bool is_transposed, void* target) {
  const auto* from = static_cast<const std::byte*>(source);
  constexpr int64_t kSize = sizeof(Element);
  pool.run_ranges(layout.panels(), 0.5 * static_cast<double>(layout.offset(1)), [&](int64_t begin, int64_t end) {
    // A band of rows at a time, so that either kind of source is read in whole cache lines.
    for (int64_t band = 0; band < layout.depth(); band += 64) {
      for (int64_t panel = begin; panel < end; ++panel) {
        const int64_t first = layout.first_column(panel);
        const int64_t columns = layout.columns_in(panel);
        for (int64_t k = band; k < std::min(band + 64, layout.depth()); ++k) {
          Element* row = static_cast<Element*>(target) + layout.offset(panel, k);
          std::fill(row + columns, row + layout.width_of(panel), 0);
          if (!is_transposed) std::memcpy(row, from + (k * layout.columns() + first) * kSize, columns * kSize);
          for (int64_t c = 0; is_transposed && c < columns; ++c)
            std::memcpy(row + c, from + ((first + c) * layout.depth() + k) * kSize, kSize);
        }
      }
    }
  });
}

}  // namespace turnout::cpu
