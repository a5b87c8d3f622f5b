#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace turnout {

/// Decides how much working memory is kept between runs. Fresh pages are slow, so a need that recurs is kept for; one
/// that only a single recent run had is not, since the next may never come.
class Retention {
 public:
  /// Notes what a run needed, and gives the most that may be kept after it.
  size_t after_run(size_t needed) {
    recent_[runs_++ % recent_.size()] = needed;
    size_t largest = 0;
    size_t second = 0;
    for (const size_t bytes : recent_) {
      second = std::max(second, std::min(largest, bytes));
      largest = std::max(largest, bytes);
    }
    // Twice, so that sizes which vary from call to call keep one allocation.
    return std::max(kAlwaysKept, 2 * second);
  }

 private:
  static constexpr size_t kAlwaysKept = size_t{16} << 20;

  std::array<size_t, 4> recent_ = {};
  size_t runs_ = 0;
};

}  // namespace turnout
