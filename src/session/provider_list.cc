#include "session/provider_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "base/units.h"
#include "session/availability.h"
#include "session/settings.h"

namespace turnout {
namespace {

constexpr std::string_view kByMeasurement = "auto";

Candidate unusable(const ProviderChoice& choice, std::string name, std::string reason) {
  return {
      .choice = {std::move(name), choice.options}, .requested_name = choice.name, .unusable_reason = std::move(reason)};
}

Candidate resolve(const ProviderEntry& entry, const ProviderChoice& choice, const SessionOptions& options) {
  const ProviderStatus status = status_of(entry);
  Candidate candidate = unusable(choice, status.name, status.reason);
  candidate.short_name = entry.short_name;
  if (entry.create == nullptr) return candidate;

  ProviderOptions given = read_provider_options(entry, choice.options, options);
  candidate.device.id = given.device_id.value_or(0);
  if (!status.usable) return candidate;
  if (candidate.device.id >= std::ssize(status.devices)) {
    candidate.unusable_reason =
        fmt::format("device_id is {}, but it has {}", candidate.device.id, count_of(status.devices.size(), "device"));
    return candidate;
  }
  candidate.device = status.devices[candidate.device.id];
  candidate.is_accelerator = entry.is_accelerator;
  candidate.memory_limit = std::min(candidate.device.memory, given.memory_limit.value_or(candidate.device.memory));
  candidate.provider = entry.create({candidate.device, candidate.memory_limit, std::move(given.own)});
  return candidate;
}

Candidate resolve_any_gpu(const ProviderChoice& choice, const SessionOptions& options) {
  std::string findings;
  for (const ProviderEntry& entry : known_providers()) {
    if (!entry.may_be_gpu) continue;
    const ProviderStatus status = status_of(entry);
    // Providers number their GPUs before their other devices.
    if (status.usable && status.devices.front().kind == DeviceKind::Gpu) return resolve(entry, choice, options);
    findings += fmt::format("{}{}: {}", findings.empty() ? "" : "; ", entry.short_name,
                            status.usable ? "none of its devices is a GPU" : status.reason);
  }
  return unusable(choice, std::string(kAnyGpu), fmt::format("no GPU was found ({})", findings));
}

Candidate resolve(const ProviderChoice& choice, const SessionOptions& options) {
  const std::string name = to_lower(choice.name);
  if (name == kAnyGpu) return resolve_any_gpu(choice, options);
  if (name == kByMeasurement) return unusable(choice, name, "this release of Turnout does not have it");
  return resolve(find_provider(choice.name), choice, options);
}

/// The host alone: an accelerator is opened only when it is asked for. Without the host, any GPU.
std::vector<ProviderChoice> default_choices(const SessionOptions& options) {
  return {{std::string(forbids_cpu_fallback(options) ? kAnyGpu : known_providers().back().full_name)}};
}

}  // namespace

std::vector<Candidate> resolve_providers(const std::vector<ProviderChoice>& choices, const SessionOptions& options) {
  std::vector<Candidate> candidates;
  for (const ProviderChoice& choice : choices.empty() ? default_choices(options) : choices) {
    Candidate next = resolve(choice, options);
    const auto is_same = [&next](const Candidate& earlier) {
      return earlier.choice.name == next.choice.name && earlier.device.id == next.device.id;
    };
    if (std::ranges::none_of(candidates, is_same)) candidates.push_back(std::move(next));
  }
  for (Candidate& candidate : candidates) {
    const std::string& name = candidate.choice.name;
    const bool is_alone =
        std::ranges::count_if(candidates, [&name](const Candidate& other) { return other.choice.name == name; }) == 1;
    candidate.label = is_alone ? name : fmt::format("{}:{}", name, candidate.device.id);
  }
  return candidates;
}

}  // namespace turnout
