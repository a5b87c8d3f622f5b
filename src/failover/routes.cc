#include "failover/routes.h"

#include "base/blame.h"

namespace turnout {

void rethrow_as_failure(const Route& route) {
  try {
    throw;
  } catch (const Fault& fault) {
    for (size_t i = 0; i < route.candidates.size(); ++i) {
      const std::shared_ptr<Provider>& provider = route.candidates[i].provider;
      if (fault.culprit() == provider.get() || fault.culprit() == route.devices[i])
        throw ProviderFailure{i, provider, {fault.cause(), fault.what(), fault.node()}};
    }
    throw;
  }
}

std::vector<Candidate> Routes::candidates() const {
  const std::lock_guard lock(mutex_);
  return candidates_;
}

/// Leaves out only providers that would have had work, so that one route serves for every set that leads to it.
Routes::Entry& Routes::entry_for(ProviderSet avoided, Defaults defaults, Purpose purpose) {
  for (ProviderSet left_out = 0;;) {
    Entry& entry = entries_[{left_out, defaults}];
    entry.left_out = left_out;
    // Placing it again would ask the avoided for their claims, even those that then get no work.
    const bool is_settled =
        entry.outline != nullptr && (purpose == Purpose::Describe || entry.route != nullptr || entry.outline->refusal);
    const ProviderSet in_the_way = avoided & (is_settled ? entry.outline->used : ~left_out);
    if (in_the_way == 0) return entry;
    left_out |= in_the_way;
  }
}

std::shared_ptr<const Routes::Outline> Routes::outline(ProviderSet avoided, Defaults defaults) {
  const std::lock_guard lock(mutex_);
  return entry_for(avoided, defaults, Purpose::Describe).outline;
}

std::shared_ptr<const Route> Routes::compiled(const Entry& entry) const {
  if (entry.outline != nullptr && entry.outline->refusal) std::rethrow_exception(entry.outline->refusal);
  return entry.route;
}

std::shared_ptr<const Route> Routes::find(ProviderSet avoided, Defaults defaults) {
  std::unique_lock lock(mutex_);
  Entry& entry = entry_for(avoided, defaults, Purpose::Run);
  if (auto route = compiled(entry)) return route;
  lock.unlock();
  const std::lock_guard compiling(entry.compiling);
  lock.lock();
  if (auto route = compiled(entry)) return route;
  const ProviderSet left_out = entry.left_out;
  lock.unlock();
  return compile(entry, left_out, defaults);
}

std::shared_ptr<const Route> Routes::compile(Entry& entry, ProviderSet left_out, Defaults defaults) {
  const auto route = std::make_shared<Route>(Route{.candidates = candidates()});
  route->devices.resize(route->candidates.size());
  for (size_t i = 0; i < route->candidates.size(); ++i) {
    if ((left_out & only(i)) == 0) continue;
    route->candidates[i].provider = nullptr;
    route->candidates[i].unusable_reason = "it has failed (see the session's health)";
  }
  try {
    PlacedModel placed(model_, defaults, route->candidates, options_);
    for (const size_t position : placed.used_candidates()) route->used |= only(position);
    route->report = std::make_shared<const Placement>(placed.report());
    keep(entry,
         std::make_shared<const Outline>(Outline{route->used, route->report, placed.warnings(options_.providers)}));
    route->inputs_for_devices = placed.inputs_for_devices();
    route->updates = placed.updates();
    route->runner = std::move(placed).compile();
    for (size_t i = 0; i < route->candidates.size(); ++i) {
      Candidate& candidate = route->candidates[i];
      // The route must not keep a lost provider alive that it has no use for.
      if ((route->used & only(i)) == 0) candidate.provider = nullptr;
      if (candidate.provider == nullptr) continue;
      route->can_fail |= candidate.can_fail;
      route->devices[i] = blaming(candidate.provider.get(), [&] { return candidate.provider->device(); });
    }
  } catch (const Fault&) {
    rethrow_as_failure(*route);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Placement)
      keep(entry, std::make_shared<const Outline>(Outline{.refusal = std::make_exception_ptr(error)}));
    throw;
  }
  keep(entry, route);
  return route;
}

void Routes::keep(Entry& entry, std::shared_ptr<const Outline> outline) {
  const std::lock_guard lock(mutex_);
  entry.outline.swap(outline);
}

void Routes::keep(Entry& entry, const std::shared_ptr<const Route>& route) {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < candidates_.size(); ++i) {
    const bool was_lost_meanwhile =
        (route->used & only(i)) != 0 && route->candidates[i].provider != candidates_[i].provider;
    if (was_lost_meanwhile) return;
  }
  entry.route = route;
}

void Routes::replace(size_t position, const std::shared_ptr<Provider>& lost) {
  lost->abandon();
  std::shared_ptr<Provider> fresh = candidates()[position].create();
  // Destroyed after the lock has been released.
  std::vector<std::shared_ptr<const Route>> dropped;
  const std::lock_guard lock(mutex_);
  if (candidates_[position].provider != lost) return;
  candidates_[position].provider.swap(fresh);
  for (auto& [key, entry] : entries_) {
    if (entry.route != nullptr && (entry.route->used & only(position)) != 0) dropped.push_back(std::move(entry.route));
  }
}

}  // namespace turnout
