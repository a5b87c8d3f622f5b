#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/devices.h"
#include "turnout/health.h"
#include "turnout/model_info.h"
#include "turnout/options.h"
#include "turnout/placement.h"
#include "turnout/profile.h"
#include "turnout/stored_value.h"
#include "turnout/value.h"

namespace turnout {

struct Input {
  std::string name;
  Value value;
};

/// A model, ready to run. Every method may be called from several threads at once. Failures throw Error.
class Session {
 public:
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});
  /// The weights are copied, so the bytes are needed during this call only. Such a model cannot have external data.
  static Session from_bytes(std::span<const std::byte> bytes, const SessionOptions& options = {});

  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// What a run must be given, optionals aside.
  const std::vector<ValueInfo>& inputs() const;
  /// Inputs that have a default in the file, which a run may replace.
  const std::vector<ValueInfo>& overridable_initializers() const;
  const std::vector<ValueInfo>& outputs() const;
  const ModelMetadata& metadata() const;

  /// The providers in use, in order, by their full names. A substitute is followed by the names that it stands in for.
  std::vector<ProviderChoice> providers() const;
  /// Replaces the list of providers, even if the model's file has moved or gone. Runs in flight finish as they began.
  /// On an error the session stays as it was.
  void set_providers(const std::vector<ProviderChoice>& providers);

  /// Where a run would go now: while a provider is backing off, that is elsewhere.
  Placement placement() const;
  /// One entry for each listed provider, in order.
  std::vector<ProviderHealth> health() const;
  /// Makes a provider's failure a ProviderError, where it would have been a failover.
  void disable_fallback();
  void enable_fallback();

  /// Returns the named outputs in that order, or all of them if none is named. Each has memory of its own.
  std::vector<Value> run(const std::vector<Input>& inputs, const std::vector<std::string>& output_names = {},
                         const RunOptions* options = nullptr) const;

  /// As run(), with values that may be on devices, and may stay there. Returns one value for each of `outputs`.
  std::vector<StoredValue> run_bound(const std::vector<BoundInput>& inputs, const std::vector<BoundOutput>& outputs,
                                     const RunOptions* options = nullptr) const;

  /// The events since the session was created with SessionOptions::profile, up to a million. None follow.
  std::vector<ProfileEvent> end_profiling();

 private:
  class State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

struct Assumptions {
  /// Inputs whose shapes are taken as fixed, which makes the estimates exact.
  std::vector<Input> examples;
  /// Providers that count as usable without a probe, on a GPU with all the memory that gpu_mem_limit allows.
  std::vector<std::string> providers;
};

/// The placement that a session would have, with the same warnings and errors. No device is opened.
Placement explain(const std::filesystem::path& path, const SessionOptions& options = {},
                  const Assumptions& assumptions = {});

std::string_view version();

}  // namespace turnout
