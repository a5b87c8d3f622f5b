#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/os/fork.h"
#include "failover/back_off.h"

namespace turnout {

/// A set of positions in a list of providers.
using ProviderSet = uint64_t;
inline constexpr size_t kMaxProviders = 64;
constexpr ProviderSet only(size_t position) { return ProviderSet{1} << position; }

/// Which of a list's providers are backing off. When a pause is over one call tries the provider, and the others keep
/// away from it until that call has ended.
class CircuitBreaker {
 public:
  /// One call's view, from its beginning.
  class Turn {
   public:
    explicit Turn(CircuitBreaker& breaker);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    /// Those to keep away from, if the call can do without them.
    ProviderSet resting() const { return resting_; }
    /// Those that this call tries after their pause.
    ProviderSet on_trial() const { return on_trial_; }

    /// Calls that were under way together count as one failure.
    void note_failure(size_t position);
    void note_success(ProviderSet used);

   private:
    CircuitBreaker& breaker_;
    ProviderSet resting_ = 0;
    ProviderSet on_trial_ = 0;
  };

  explicit CircuitBreaker(size_t count) : back_offs_(count) {}
  ProviderSet failing() const { return failing_; }

 private:
  LeafMutex mutex_;
  std::vector<BackOff> back_offs_;
  /// Written under the lock. A call with nothing failing reads only this.
  std::atomic<ProviderSet> failing_ = 0;
  ProviderSet on_trial_ = 0;
};

}  // namespace turnout
