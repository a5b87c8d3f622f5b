#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "base/os/fork.h"
#include "turnout/health.h"
#include "turnout/options.h"

namespace turnout {

/// What a session remembers across lists of providers: its counts, and the warnings that it has given.
class Monitor {
 public:
  explicit Monitor(const SessionOptions& options) : allows_failover(options.failover), options_(options) {}

  /// It lives as long as the monitor.
  std::atomic<int64_t>& runs_of(const std::string& provider);
  void note_error(const std::string& provider, const ProviderError& error);
  void count_failover(const std::string& provider, ProviderCause cause);
  /// Only the first time that this provider has this cause.
  void warn_of_failover(const std::string& provider, const ProviderError& error, const std::string& successors);
  /// With the name and the counts filled in.
  ProviderHealth health_of(const std::string& provider);

  void warn_once(const std::string& warning) { warn_once(warning, warning); }

  std::atomic<bool> allows_failover;

 private:
  struct Record {
    std::atomic<int64_t> runs = 0;
    std::map<ProviderCause, int64_t> failovers;
    std::string last_error;
  };

  void warn_once(const std::string& key, const std::string& warning);

  const SessionOptions& options_;
  LeafMutex mutex_;
  std::map<std::string, Record> records_;
  std::set<std::string> warnings_given_;
};

/// As in "is out of memory".
const char* predicate_of(ProviderCause cause);

}  // namespace turnout
