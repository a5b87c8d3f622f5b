#include "session/standings.h"

namespace turnout {

Standings::Turn::Turn(Standings& standings) : standings_(standings) {
  if (standings.failing_ == 0) return;
  const auto now = BackOff::Clock::now();
  const std::lock_guard lock(standings.mutex_);
  for (size_t i = 0; i < standings.back_offs_.size(); ++i) {
    const BackOff& back_off = standings.back_offs_[i];
    if (!back_off.is_failing()) continue;
    (back_off.is_due(now) && (standings.on_trial_ & only(i)) == 0 ? on_trial_ : resting_) |= only(i);
  }
  standings.on_trial_ |= on_trial_;
}

Standings::Turn::~Turn() {
  if (on_trial_ == 0) return;
  const std::lock_guard lock(standings_.mutex_);
  standings_.on_trial_ &= ~on_trial_;
}

void Standings::Turn::note_failure(size_t position) {
  const std::lock_guard lock(standings_.mutex_);
  BackOff& back_off = standings_.back_offs_[position];
  if (!back_off.is_failing() || (on_trial_ & only(position)) != 0) back_off.note_failure(BackOff::Clock::now());
  standings_.failing_ |= only(position);
}

void Standings::Turn::note_success(ProviderSet used) {
  // A call that began before the failure says nothing about now.
  const ProviderSet recovered = used & (on_trial_ | resting_);
  if (recovered == 0) return;
  const std::lock_guard lock(standings_.mutex_);
  for (size_t i = 0; i < standings_.back_offs_.size(); ++i) {
    if ((recovered & only(i)) != 0) standings_.back_offs_[i].note_success();
  }
  standings_.failing_ &= ~recovered;
}

}  // namespace turnout
