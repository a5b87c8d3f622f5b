#pragma once

#include <memory>

#include "session/router.h"
#include "turnout/session.h"

namespace turnout {

/// Checks the options, and applies those that change what the model declares.
SessionOptions apply_options(SessionOptions options, Model& model);

class Session::State {
 public:
  State(Model model, SessionOptions options);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  const Model& model() const { return model_; }
  Monitor& monitor() { return monitor_; }
  /// That of the current list of providers. A run holds on to the one that it began with.
  std::shared_ptr<Router> router();

  std::vector<ProviderChoice> providers();
  void set_providers(const std::vector<ProviderChoice>& choices);

 private:
  /// Its large constants stay in the mapped file, from which each new route is compiled.
  Model model_;
  SessionOptions options_;
  Monitor monitor_;
  LeafMutex mutex_;
  std::shared_ptr<Router> router_;
};

}  // namespace turnout
