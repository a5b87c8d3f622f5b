#pragma once

#include <memory>

#include "base/profiler.h"
#include "session/chooser.h"
#include "turnout/session.h"

namespace turnout {

/// Checks the options, and applies those that change what the model declares.
SessionOptions apply_options(SessionOptions options, Model& model);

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
      return router != nullptr && (router->is_inherited() || (chooser != nullptr && chooser->is_inherited()));
    }

    std::shared_ptr<Router> router;
    /// Null without "auto".
    std::shared_ptr<Chooser> chooser;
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
