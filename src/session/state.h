#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "session/placed_model.h"
#include "turnout/session.h"

namespace turnout {

/// Checks the options, and applies those that change what the model declares.
SessionOptions apply_options(SessionOptions options, Model& model);

class Session::State {
 public:
  State(Model model, SessionOptions options);

  const Model& model() const { return model_; }
  std::vector<ProviderChoice> providers() const;
  Placement placement() const { return current()->report; }
  void set_providers(const std::vector<ProviderChoice>& choices);
  std::vector<Value> run(const std::vector<Input>& inputs, const RunOptions* options) const;

 private:
  /// All that follows from one list of providers. A run holds on to the one that it began with.
  struct Setup {
    std::vector<ProviderChoice> choices;
    std::vector<Candidate> candidates;
    Placement report;
    std::unique_ptr<Runner> runner;

    /// Old exporters list every weight as an input. So defaults are compiled as constants, and this second program only
    /// if a run does replace one.
    std::mutex overriding_mutex;
    std::unique_ptr<Runner> overriding_runner;
    std::vector<Tensor> defaults;
  };

  std::shared_ptr<Setup> current() const;
  void warn_once(const std::vector<std::string>& warnings) const;
  void compile_overriding(Setup& setup) const;

  /// Its large constants stay in the mapped file, from which each new list of providers is compiled.
  Model model_;
  SessionOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<Setup> setup_;
  mutable std::set<std::string> warnings_given_;
};

}  // namespace turnout
