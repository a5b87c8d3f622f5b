#pragma once

#include <algorithm>
#include <chrono>

namespace turnout {

/// When to try a provider that has failed again. The pause doubles with each failure in a row.
class BackOff {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kShortest{100};
  static constexpr std::chrono::milliseconds kLongest{30'000};

  bool is_failing() const { return pause_.count() != 0; }
  bool is_due(Clock::time_point now) const { return now >= due_; }

  void note_failure(Clock::time_point now) {
    pause_ = std::clamp(2 * pause_, kShortest, kLongest);
    due_ = now + pause_;
  }
  void note_success() { *this = {}; }

 private:
  std::chrono::milliseconds pause_ = {};
  Clock::time_point due_;
};

}  // namespace turnout
