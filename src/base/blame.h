#pragma once

#include "turnout/error.h"

namespace turnout {

/// A ProviderError that knows whose it is, so that the call can be repeated without that provider.
class Fault : public ProviderError {
 public:
  Fault(const ProviderError& error, const void* culprit) : ProviderError(error), culprit_(culprit) {}

  /// The Provider, or its Device.
  const void* culprit() const noexcept { return culprit_; }

 private:
  const void* culprit_;
};

/// Runs the action, and lays a ProviderError that is nobody's yet to the culprit.
template <typename Action>
auto blaming(const void* culprit, const Action& action) {
  try {
    return action();
  } catch (const Fault&) {
    throw;
  } catch (const ProviderError& error) {
    throw Fault(error, culprit);
  }
}

}  // namespace turnout
