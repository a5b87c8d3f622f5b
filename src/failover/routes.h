#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "compile/placed_model.h"
#include "failover/circuit_breaker.h"
#include "turnout/error.h"

namespace turnout {

/// The model, compiled for some of the listed providers.
struct Route {
  /// They outlive the runner.
  std::vector<Candidate> candidates;
  std::vector<Device*> devices;
  std::vector<bool> inputs_for_devices;
  std::vector<Update> updates;
  ProviderSet used = 0;
  /// Whether one of those can throw a ProviderError.
  bool can_fail = false;
  std::shared_ptr<const Placement> report;
  std::unique_ptr<Runner> runner;
};

/// One provider's failure, on its way to the loop that repeats the call. It is no Error, and never reaches a caller.
struct ProviderFailure {
  size_t position;
  std::shared_ptr<Provider> provider;
  ProviderError error;
};

/// Throws the Fault in flight again, as the ProviderFailure of one of the route's providers.
[[noreturn]] void rethrow_as_failure(const Route& route);

/// The routes of one list of providers, each compiled when it is first needed. Any thread may call.
class Routes {
 public:
  /// What was decided for a route. It is kept when the route is not.
  struct Outline {
    ProviderSet used = 0;
    std::shared_ptr<const Placement> report;
    std::vector<std::string> warnings;
    /// The PlacementError, if there is no such route.
    std::exception_ptr refusal;
  };

  Routes(const Model& model, const SessionOptions& options, std::vector<Candidate> candidates)
      : model_(model), options_(options), candidates_(std::move(candidates)) {}

  std::vector<Candidate> candidates() const;
  /// The best that uses none of `avoided`. Throws ProviderFailure; or ErrorCode::Placement if there is none.
  std::shared_ptr<const Route> find(ProviderSet avoided, Defaults defaults);
  /// That of the route that find() gives; null if it has not been placed yet.
  std::shared_ptr<const Outline> outline(ProviderSet avoided, Defaults defaults);
  /// Puts a new provider in the place of a lost one, unless that has happened, and drops the routes that use it.
  void replace(size_t position, const std::shared_ptr<Provider>& lost);

 private:
  struct Entry {
    ProviderSet left_out = 0;
    std::shared_ptr<const Outline> outline;
    std::shared_ptr<const Route> route;
    /// So that only those who need this same route wait for it.
    ForkResetMutex compiling;
  };

  enum class Purpose { Describe, Run };

  Entry& entry_for(ProviderSet avoided, Defaults defaults, Purpose purpose);
  std::shared_ptr<const Route> compiled(const Entry& entry) const;
  std::shared_ptr<const Route> compile(Entry& entry, ProviderSet left_out, Defaults defaults);
  void keep(Entry& entry, std::shared_ptr<const Outline> outline);
  void keep(Entry& entry, const std::shared_ptr<const Route>& route);

  const Model& model_;
  const SessionOptions& options_;
  mutable LeafMutex mutex_;
  std::vector<Candidate> candidates_;
  /// By the providers that are left out.
  std::map<std::pair<ProviderSet, Defaults>, Entry> entries_;
};

}  // namespace turnout
