#pragma once

#include <memory>

#include "base/profiler.h"
#include "session/router.h"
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
  /// That of the current list of providers. A run holds on to the one that it began with.
  std::shared_ptr<Router> router();

  std::vector<ProviderChoice> providers();
  void set_providers(const std::vector<ProviderChoice>& choices);

 private:
  /// Its large constants stay in the mapped file, from which each new route is compiled.
  Model model_;
  SessionOptions options_;
  Monitor monitor_;
  std::unique_ptr<Profiler> profiler_;
  LeafMutex mutex_;
  std::shared_ptr<Router> router_;
};

}  // namespace turnout
