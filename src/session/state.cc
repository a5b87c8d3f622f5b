#include "session/state.h"

#include <utility>

#include "base/cores.h"
#include "base/error.h"
#include "session/provider_list.h"
#include "session/settings.h"
#include "session/signature.h"

namespace turnout {
namespace {

/// Destroying what the parent process has opened would call its drivers, and kill its workers. So that is kept for
/// good.
void let_go_of(std::shared_ptr<Router> router) {
  if (router != nullptr && router->is_inherited()) static_cast<void>(new std::shared_ptr<Router>(std::move(router)));
}

}  // namespace

SessionOptions apply_options(SessionOptions options, Model& model) {
  constexpr int kMostThreads = 4096;
  require(options.threads >= 0 && options.threads <= kMostThreads, ErrorCode::InvalidArgument,
          "The number of threads must be from 0 (all cores) to {}, but is {}", kMostThreads, options.threads);
  if (options.threads == 0) options.threads = usable_cores();
  check_config(options);
  options.initializers.clear();
  for (std::vector<ValueInfo>* values : {&model.inputs, &model.outputs}) {
    fix_dimensions(*values, options.dimensions);
    fix_dimensions(*values, options.denoted_dimensions, &Dimension::denotation);
  }
  return options;
}

Session::State::State(Model model, SessionOptions options, std::unique_ptr<Profiler> profiler)
    : model_(std::move(model)),
      options_(apply_options(std::move(options), model_)),
      monitor_(options_),
      profiler_(std::move(profiler)) {
  set_providers(options_.providers);
  if (profiler_ != nullptr) profiler_->record(ProfileEvent::Kind::Load, {}, {}, profiler_->origin);
}

Session::State::~State() { let_go_of(std::move(router_)); }

std::shared_ptr<Router> Session::State::router() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Router> current = router_;
  lock.unlock();
  if (!current->is_inherited()) return current;
  std::shared_ptr<Router> other = current->renewed();
  lock.lock();
  if (router_ == current) router_.swap(other);
  current = router_;
  lock.unlock();
  let_go_of(std::move(other));
  return current;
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
  options.providers = choices;
  auto other = std::make_shared<Router>(model_, std::move(options), resolve_providers(choices, options_), monitor_);
  // The log's callback may throw, so it is called before anything changes.
  other->open();
  std::unique_lock lock(mutex_);
  router_.swap(other);
  lock.unlock();
  let_go_of(std::move(other));
}

}  // namespace turnout
