#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "turnout/error.h"

namespace turnout {

enum class ProviderState {
  Healthy,
  BackingOff,  ///< It failed. Calls go elsewhere, until one that tries it after a pause succeeds.
  Unusable,    ///< It did not pass its probe.
};

/// What one listed provider has done for a session.
struct ProviderHealth {
  /// The full name, with ":" and the device_id if it is listed more than once.
  std::string name;
  ProviderState state = ProviderState::Healthy;
  /// It runs in a worker process.
  bool isolated = false;
  /// The finished runs in which it had a part.
  int64_t runs = 0;
  /// The calls that it failed and that went on to another provider.
  std::map<ProviderCause, int64_t> failovers;
  /// Empty if it has never failed.
  std::string last_error;
};

}  // namespace turnout
