#include "session/state.h"

#include <utility>

#include "base/cores.h"
#include "base/error.h"
#include "session/log.h"
#include "session/provider_list.h"
#include "session/settings.h"
#include "session/signature.h"

namespace turnout {

SessionOptions apply_options(SessionOptions options, Model& model) {
  constexpr int kMostThreads = 4096;
  require(options.threads >= 0 && options.threads <= kMostThreads, ErrorCode::InvalidArgument,
          "The number of threads must be from 0 (all cores) to {}, but is {}", kMostThreads, options.threads);
  if (options.threads == 0) options.threads = usable_cores();
  check_config(options);
  fix_dimensions(model.inputs, options.dimensions);
  fix_dimensions(model.outputs, options.dimensions);
  return options;
}

Session::State::State(Model model, SessionOptions options)
    : model_(std::move(model)), options_(apply_options(std::move(options), model_)) {
  set_providers(options_.providers);
}

std::shared_ptr<Session::State::Setup> Session::State::current() const {
  const std::lock_guard lock(mutex_);
  return setup_;
}

std::vector<ProviderChoice> Session::State::providers() const {
  const std::shared_ptr<Setup> setup = current();
  std::vector<ProviderChoice> choices;
  for (const Candidate& candidate : setup->candidates) {
    if (!candidate.is_usable()) continue;
    choices.push_back(candidate.choice);
    for (const std::string& name : candidate.stands_in_for) choices.push_back({name, candidate.choice.options});
  }
  return choices;
}

void Session::State::set_providers(const std::vector<ProviderChoice>& choices) {
  auto setup = std::make_shared<Setup>();
  setup->candidates = resolve_providers(choices, options_);
  PlacedModel placed(model_, Defaults::Fixed, setup->candidates, options_);
  setup->choices = choices;
  setup->report = placed.report();
  const std::vector<std::string> warnings = placed.warnings(choices);
  setup->runner = std::move(placed).compile();

  // The callback may throw, so it is called before anything changes.
  warn_once(warnings);
  const std::lock_guard lock(mutex_);
  setup_.swap(setup);
}

void Session::State::warn_once(const std::vector<std::string>& warnings) const {
  for (const std::string& warning : warnings) {
    std::unique_lock lock(mutex_);
    if (warnings_given_.contains(warning)) continue;
    // The callback may use the session.
    lock.unlock();
    log(options_, {LogLevel::Warning, warning, true});
    lock.lock();
    warnings_given_.insert(warning);
  }
}

void Session::State::compile_overriding(Setup& setup) const {
  std::unique_lock lock(setup.overriding_mutex);
  if (setup.overriding_runner != nullptr) return;
  setup.defaults.clear();
  for (const ConstantPtr& constant : model_.defaults) setup.defaults.push_back(constant->load());
  PlacedModel placed(model_, Defaults::Replaceable, setup.candidates, options_);
  const std::vector<std::string> warnings = placed.warnings(setup.choices);
  setup.overriding_runner = std::move(placed).compile();
  lock.unlock();
  warn_once(warnings);
}

std::vector<Value> Session::State::run(const std::vector<Input>& inputs, const RunOptions* options) const {
  std::vector<Value> values = arrange_inputs(inputs, model_.inputs, model_.overridable_initializers);
  const std::shared_ptr<Setup> setup = current();
  if (values.size() == model_.inputs.size()) return setup->runner->run(std::move(values), options);
  compile_overriding(*setup);
  for (size_t i = 0; i < setup->defaults.size(); ++i) {
    Value& value = values[model_.inputs.size() + i];
    if (value.is_none()) value = setup->defaults[i];
  }
  return setup->overriding_runner->run(std::move(values), options);
}

}  // namespace turnout
