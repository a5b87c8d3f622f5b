#pragma once

#include <memory>

#include "autotune/auto_tuner.h"
#include "base/profiler.h"
#include "turnout/session.h"

namespace turnout {

class Session::State {
 public:
  /// The profiler may be null.
  State(Model model, SessionOptions options, std::unique_ptr<Profiler> profiler);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  const Model& model() const { return model_; }
  Monitor& monitor() { return monitor_; }
  /// Null unless it is recording.
  Profiler* profiler() const { return profiler_ != nullptr && !profiler_->has_ended() ? profiler_.get() : nullptr; }
  /// That of the current list of providers; with "auto", of its latest choice.
  std::shared_ptr<Router> router();
  /// Calls `run` with the router for these inputs, and holds on to that meanwhile.
  void serve(const std::vector<Value>& inputs, FunctionRef<void(Router&)> run);
  Placement placement();

  std::vector<ProviderChoice> providers();
  void set_providers(const std::vector<ProviderChoice>& choices);

 private:
  struct Routing {
    bool is_inherited() const {
      return router != nullptr && (router->is_inherited() || (tuner != nullptr && tuner->is_inherited()));
    }

    std::shared_ptr<Router> router;
    /// Null without "auto".
    std::shared_ptr<AutoTuner> tuner;
  };

  Routing routing();
  Routing renewed(const Routing& inherited);
  static void let_go_of(Routing routing);

  /// Its large constants stay in the private copy of the file, from which each new route is compiled.
  Model model_;
  SessionOptions options_;
  Monitor monitor_;
  std::unique_ptr<Profiler> profiler_;
  LeafMutex mutex_;
  Routing routing_;
};

}  // namespace turnout
