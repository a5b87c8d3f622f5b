#include "failover/monitor.h"

#include <fmt/core.h>

#include <array>

#include "config/log.h"

namespace turnout {

const char* predicate_of(ProviderCause cause) {
  static constexpr std::array kPredicates = {"is unavailable", "is busy",   "is out of memory",
                                             "was lost",       "timed out", "failed to compile"};
  return kPredicates.at(static_cast<size_t>(cause));
}

std::atomic<int64_t>& Monitor::runs_of(const std::string& provider) {
  const std::lock_guard lock(mutex_);
  return records_[provider].runs;
}

void Monitor::note_error(const std::string& provider, const ProviderError& error) {
  const std::lock_guard lock(mutex_);
  records_[provider].last_error = error.what();
}

void Monitor::count_failover(const std::string& provider, ProviderCause cause) {
  const std::lock_guard lock(mutex_);
  ++records_[provider].failovers[cause];
}

void Monitor::warn_of_failover(const std::string& provider, const ProviderError& error, const std::string& successors) {
  // A compiler's log has many lines.
  const std::string_view what = error.what();
  const std::string event = fmt::format("{} {}", provider, predicate_of(error.cause()));
  warn_once(event, fmt::format("{}, so its work goes to {}.\nCause: {}.\nLater calls return to it {}. See "
                               "session.health(), or call disable_fallback() to make this an error.",
                               event, successors, what.substr(0, what.find('\n')),
                               error.cause() == ProviderCause::OutOfMemory ? "if they fit" : "when it works again"));
}

ProviderHealth Monitor::health_of(const std::string& provider) {
  const std::lock_guard lock(mutex_);
  const Record& record = records_[provider];
  return {.name = provider, .runs = record.runs, .failovers = record.failovers, .last_error = record.last_error};
}

void Monitor::warn_once(const std::string& key, const std::string& warning) {
  if (const std::lock_guard lock(mutex_); !warnings_given_.insert(key).second) return;
  try {
    // The callback may use the session.
    log(options_, {LogLevel::Warning, warning, true});
  } catch (...) {
    // Whoever makes the warning an error wants it each time.
    const std::lock_guard lock(mutex_);
    warnings_given_.erase(key);
    throw;
  }
}

}  // namespace turnout
