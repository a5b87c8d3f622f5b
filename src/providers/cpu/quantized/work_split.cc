#include "providers/cpu/quantized/work_split.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace turnout::cpu {

void run_in_parts(ThreadPool& pool, int64_t products, int64_t rows, int64_t panels, double row_cost,
                  FunctionRef<void(const ProductPart&)> run) {
  // Weights that are used for fewer rows cost their fetch, not their arithmetic.
  constexpr int64_t kMinRows = 12;
  constexpr double kMinTaskTime = 2000;
  constexpr double kMaxTasksPerThread = 6;
  const int64_t threads = pool.threads();
  const double time = static_cast<double>(products * std::max(rows, kMinRows)) * row_cost;
  // One row streams its weights, and a stream takes some pages to reach its speed.
  constexpr double kMinStreamTime = 60000;
  const auto all = static_cast<double>(threads);
  const double most = std::clamp(rows == 1 ? time / kMinStreamTime : time, all, all * kMaxTasksPerThread);
  const auto wanted = static_cast<int64_t>(threads == 1 ? 1 : std::min(time / kMinTaskTime, most));

  int64_t row_blocks = divide_up(rows, ProductPart::kMaxRows);
  int64_t panel_groups = 1;
  const auto tasks = [&] { return products * row_blocks * panel_groups; };
  // Columns are shared out first, since then each thread fetches only its own part of the weights.
  if (tasks() < wanted) panel_groups = std::min(panels, round_up(divide_up(wanted, tasks()), threads));
  while (tasks() < wanted && tasks() % threads != 0 && rows / (row_blocks + 1) >= kMinRows) ++row_blocks;

  const auto run_task = [&](int64_t task) {
    const int64_t group = task % panel_groups;
    const int64_t block = task / panel_groups % row_blocks;
    const int64_t first_row = rows * block / row_blocks;
    run({task / panel_groups / row_blocks, first_row, rows * (block + 1) / row_blocks - first_row,
         panels * group / panel_groups, panels * (group + 1) / panel_groups});
  };
  if (wanted > 1) return pool.run(tasks(), run_task);
  for (int64_t task = 0; task < tasks(); ++task) run_task(task);
}

}  // namespace turnout::cpu
