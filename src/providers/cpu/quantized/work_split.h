#pragma once

#include "base/thread_pool.h"

namespace turnout::cpu {

/// One task of a batch of products.
struct ProductPart {
  static constexpr int64_t kMaxRows = 288;

  int64_t product;
  int64_t first_row;
  int64_t rows;
  int64_t first_panel;
  int64_t end_panel;
};

/// Cuts the products into blocks of rows that suit the caches, and further until the threads have enough to share.
/// `row_cost` is the time for one row of one product, in nanoseconds.
void run_in_parts(ThreadPool& pool, int64_t products, int64_t rows, int64_t panels, double row_cost,
                  FunctionRef<void(const ProductPart&)> run);

}  // namespace turnout::cpu
