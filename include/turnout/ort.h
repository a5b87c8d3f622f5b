#pragma once

// What a program that was written for onnxruntime relies on, beyond Session. Every front that offers onnxruntime's
// interface is a thin layer over this.

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout::ort {

enum class DevicePolicy { Default, PreferCpu, PreferNpu, PreferGpu, MaxPerformance, MaxEfficiency, MinOverallPower };

struct EpDevice {
  /// The entry of a list that selects it.
  ProviderChoice provider;
  DeviceInfo device;
  /// The maker's PCI number; 0 if it is unknown.
  int vendor_id = 0;
};

/// Each device of each usable provider. As in onnxruntime the CPU comes first.
std::vector<EpDevice> ep_devices();

/// The memory that a device type such as "cuda", "HIP" or "cpu" names.
Location location_of(std::string_view device_type, int device_id);

/// What a launcher imposes on every session of a program.
struct Overrides {
  /// Replaces every list, unless it is empty.
  std::vector<ProviderChoice> providers;
  /// Work that would fall back to the CPU is an error.
  bool strict = false;
  /// Each placement is printed on standard error.
  bool explain = false;
};

Overrides overrides();
void set_overrides(Overrides imposed);

/// For later sessions that choose none: from 0 (verbose) to 4 (fatal). Throws InvalidArgument.
void set_default_log_severity(int severity);

struct SessionOptions {
  /// Its `optimization` and `log_level` are replaced by what follows. An empty list leaves the choice to `policy`.
  turnout::SessionOptions core;
  std::optional<DevicePolicy> policy;
  /// onnxruntime's number: 0 for none, 1 for basic, and more for all.
  int graph_optimization_level = 99;
  /// -1 for the default.
  int log_severity_level = -1;
  bool disable_cpu_ep_fallback = false;
  std::string optimized_model_filepath;
  std::string profile_file_prefix = "onnxruntime_profile_";
};

/// A session whose lists end with the CPU unless that is forbidden, and whose profile goes to a file.
class Session : public turnout::Session {
 public:
  Session(const std::filesystem::path& model, const SessionOptions& options);
  Session(std::span<const std::byte> bytes, const SessionOptions& options);
  Session(Session&& other) noexcept;
  /// Writes a profile that nobody has asked for.
  ~Session();

  void set_providers(const std::vector<ProviderChoice>& providers);

  /// Since 1970; 0 unless it is recording.
  int64_t profiling_start_time_ns() const;
  /// Writes the Chrome trace, and returns its file's name; or "" if there is nothing to write.
  std::string end_profiling();

 private:
  struct Settings;
  void explain_if_asked() const;

  std::unique_ptr<Settings> settings_;
};

/// Inputs and outputs that stay where they are between runs. Binding a name again replaces it.
class IoBinding {
 public:
  explicit IoBinding(const turnout::Session& session);

  /// Throws InvalidArgument for a name that the model lacks.
  void bind_input(BoundInput input);
  void bind_output(BoundOutput output);
  void clear_inputs();
  void clear_outputs();
  /// Waits for the work that other libraries have queued on the inputs' devices.
  void synchronize_inputs() const;

  void run(const turnout::Session& session, const RunOptions* options = nullptr);
  /// The bound targets, and for the others the last run's results, in the order of their first binding.
  std::vector<BoundInput> outputs() const;

 private:
  std::vector<std::string> input_names_;
  /// Nothing is destroyed under it, as a value's owner may need a lock of its own.
  mutable std::mutex mutex_;
  std::vector<BoundInput> inputs_;
  std::vector<BoundOutput> outputs_;
  std::vector<BoundInput> results_;
};

}  // namespace turnout::ort
