#include "failover/circuit_breaker.h"

namespace turnout {

CircuitBreaker::Turn::Turn(CircuitBreaker& breaker) : breaker_(breaker) {
  if (breaker.failing_ == 0) return;
  const auto now = BackOff::Clock::now();
  const std::lock_guard lock(breaker.mutex_);
  for (size_t i = 0; i < breaker.back_offs_.size(); ++i) {
    const BackOff& back_off = breaker.back_offs_[i];
    if (!back_off.is_failing()) continue;
    (back_off.is_due(now) && (breaker.on_trial_ & only(i)) == 0 ? on_trial_ : resting_) |= only(i);
  }
  breaker.on_trial_ |= on_trial_;
}

CircuitBreaker::Turn::~Turn() {
  if (on_trial_ == 0) return;
  const std::lock_guard lock(breaker_.mutex_);
  breaker_.on_trial_ &= ~on_trial_;
}

void CircuitBreaker::Turn::note_failure(size_t position) {
  const std::lock_guard lock(breaker_.mutex_);
  BackOff& back_off = breaker_.back_offs_[position];
  if (!back_off.is_failing() || (on_trial_ & only(position)) != 0) back_off.note_failure(BackOff::Clock::now());
  breaker_.failing_ |= only(position);
}

void CircuitBreaker::Turn::note_success(ProviderSet used) {
  // A call that began before the failure says nothing about now.
  const ProviderSet recovered = used & (on_trial_ | resting_);
  if (recovered == 0) return;
  const std::lock_guard lock(breaker_.mutex_);
  for (size_t i = 0; i < breaker_.back_offs_.size(); ++i) {
    if ((recovered & only(i)) != 0) breaker_.back_offs_[i].note_success();
  }
  breaker_.failing_ &= ~recovered;
}

}  // namespace turnout
