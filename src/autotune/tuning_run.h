#pragma once

#include <atomic>
#include <chrono>

#include "failover/router.h"

namespace turnout {

/// The list with one provider, and the CPU behind it, in the place of "auto".
std::vector<ProviderChoice> with_contender(const std::vector<ProviderChoice>& list, const ProviderChoice& contender);

/// A router that compiles and runs without a word to the log. The monitor must outlive it.
std::shared_ptr<Router> quiet_router(const Model& model, const SessionOptions& options,
                                     const std::vector<ProviderChoice>& list, Monitor& monitor);

/// Tries providers on one call's inputs. Each is in a worker, so that one which is slow or crashes can be ended, and no
/// loser's driver stays in the process.
class TuningRun {
 public:
  using Clock = std::chrono::steady_clock;

  /// `options.providers` has the entry "auto". Setting `is_cancelled` ends a trial at once.
  TuningRun(const Model& model, const SessionOptions& options, std::vector<Value> inputs,
            const std::atomic<bool>& is_cancelled);

  /// Runs the CPU, whose results are what the others are held against. Throws if the inputs are wrong.
  Trial try_cpu(Clock::time_point deadline);
  /// `to_beat` is in milliseconds; 0 only checks the results.
  Trial try_contender(const ProviderChoice& contender, double to_beat, Clock::time_point deadline);

 private:
  double best_time(Router& router, Clock::time_point deadline, double to_beat);
  void measure(Router& router, Trial& trial, double to_beat, Clock::time_point deadline);

  const Model& model_;
  SessionOptions options_;
  Monitor monitor_;
  std::vector<Value> inputs_;
  const std::atomic<bool>& is_cancelled_;
  RunOptions run_options_;
  std::vector<Value> expected_;
};

}  // namespace turnout
