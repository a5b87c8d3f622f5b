#pragma once

#include <cmath>
#include <condition_variable>
#include <deque>
#include <thread>

#include "autotune/tuning_run.h"

namespace turnout {

bool lists_auto(const std::vector<ProviderChoice>& list);

/// "auto": sends each class of shapes to the CPU, until a thread of its own has found something clearly faster.
class AutoTuner {
 public:
  /// Throws InvalidArgument for a wrong option. The model and the monitor must outlive it.
  AutoTuner(const Model& model, SessionOptions options, Monitor& monitor, std::shared_ptr<Router> on_cpu);
  AutoTuner(const AutoTuner&) = delete;
  AutoTuner& operator=(const AutoTuner&) = delete;
  ~AutoTuner();

  /// Calls `run` with the router for these inputs, which it may then consume.
  void serve(const std::vector<Value>& inputs, FunctionRef<void(Router&)> run);
  /// The one that served last, or that has been chosen since for those shapes.
  std::shared_ptr<Router> router() const;
  /// That router's, with the trials.
  Placement placement() const;
  const SessionOptions& options() const { return options_; }

  /// Its thread is not in this process. Then it must be neither used nor destroyed.
  bool is_inherited() const { return generation_ != fork_generation(); }

 private:
  struct ShapeClass {
    std::shared_ptr<Router> router;
    /// Of the call that is tried, until then with its inputs.
    std::string shapes;
    std::vector<Value> inputs = {};
    /// Callers have the machine to themselves more than a trial does, so their times count for the CPU.
    double least_seen = HUGE_VAL;
    bool is_open = true;
    std::vector<Trial> trials = {};
    /// The winner would compile for other shapes while the caller waits, so those stay on the CPU.
    bool is_exact = false;
  };

  void work();
  std::vector<Trial> decide(const std::string& name, ShapeClass& shapes);
  std::vector<Trial> tune(TuningRun& tuning, ShapeClass& shapes, const std::vector<ProviderChoice>& contenders);
  std::shared_ptr<Router> open(const Trial& winner, const std::vector<Value>& inputs);

  const Model& model_;
  SessionOptions options_;
  Monitor& monitor_;
  std::shared_ptr<Router> on_cpu_;
  std::chrono::milliseconds budget_{30'000};
  std::filesystem::path cache_folder_;
  int generation_ = fork_generation();

  mutable std::mutex mutex_;
  std::condition_variable has_news_;
  std::map<std::string, ShapeClass> classes_;
  std::deque<std::string> waiting_;
  const ShapeClass* latest_ = nullptr;
  bool is_latest_on_cpu_ = false;
  /// Only the thread uses it.
  std::map<std::pair<std::string, int>, std::shared_ptr<Router>> winners_;
  std::atomic<bool> is_cancelled_ = false;
  RunOptions warming_up_;
  std::thread thread_;
};

}  // namespace turnout
