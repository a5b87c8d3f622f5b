#include "session/state.h"

#include <utility>

#include "compile/placed_model.h"
#include "config/provider_list.h"
#include "config/settings.h"
#include "tools/optimize.h"

namespace turnout {

Session::State::State(Model model, SessionOptions options, std::unique_ptr<Profiler> profiler)
    : model_(std::move(model)),
      options_(apply_options(std::move(options), model_)),
      monitor_(options_),
      profiler_(std::move(profiler)) {
  const std::string path = config_entry(options_, kOptimizedPath);
  if (!path.empty()) require_onnx_format(path, options_);
  set_providers(options_.providers);
  if (!path.empty()) write_optimized(model_, path, options_, {.data_file = config_entry(options_, kOptimizedDataFile)});
  if (profiler_ != nullptr) profiler_->record(ProfileEvent::Kind::Load, {}, {}, profiler_->origin);
}

Session::State::~State() { let_go_of(std::move(routing_)); }

/// Destroying what the parent process has opened would call its drivers, kill its workers and wait for its threads. So
/// that is kept for good.
void Session::State::let_go_of(Routing routing) {
  if (routing.is_inherited()) static_cast<void>(new Routing(std::move(routing)));
}

Session::State::Routing Session::State::renewed(const Routing& inherited) {
  std::shared_ptr<Router> router = inherited.router->is_inherited() ? inherited.router->renewed() : inherited.router;
  if (inherited.tuner == nullptr) return {std::move(router)};
  return {router, std::make_shared<AutoTuner>(model_, inherited.tuner->options(), monitor_, router)};
}

Session::State::Routing Session::State::routing() {
  std::unique_lock lock(mutex_);
  Routing current = routing_;
  lock.unlock();
  if (!current.is_inherited()) return current;

  Routing other = renewed(current);
  lock.lock();
  if (routing_.router == current.router && routing_.tuner == current.tuner) std::swap(routing_, other);
  current = routing_;
  lock.unlock();
  let_go_of(std::move(other));
  return current;
}

std::shared_ptr<Router> Session::State::router() {
  const Routing current = routing();
  return current.tuner != nullptr ? current.tuner->router() : current.router;
}

void Session::State::serve(const std::vector<Value>& inputs, FunctionRef<void(Router&)> run) {
  const Routing current = routing();
  current.tuner != nullptr ? current.tuner->serve(inputs, run) : run(*current.router);
}

Placement Session::State::placement() {
  const Routing current = routing();
  return current.tuner != nullptr ? current.tuner->placement() : current.router->placement();
}

std::vector<ProviderChoice> Session::State::providers() {
  std::vector<ProviderChoice> choices;
  for (const Candidate& candidate : router()->candidates()) {
    if (!candidate.is_usable()) continue;
    choices.push_back(candidate.choice);
    for (const std::string& name : candidate.stands_in_for) choices.push_back({name, candidate.choice.options});
  }
  return choices;
}

void Session::State::set_providers(const std::vector<ProviderChoice>& choices) {
  SessionOptions options = options_;
  options.providers = with_contender(choices, {"cpu"});
  Routing other = {std::make_shared<Router>(model_, options, resolve_providers(options.providers, options_), monitor_)};
  options.providers = choices;
  if (lists_auto(choices)) other.tuner = std::make_shared<AutoTuner>(model_, options, monitor_, other.router);
  // The log's callback may throw, so it is called before anything changes.
  other.router->open();
  std::unique_lock lock(mutex_);
  std::swap(routing_, other);
  lock.unlock();
  let_go_of(std::move(other));
}

}  // namespace turnout
