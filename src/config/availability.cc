#include "config/availability.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/os/fork.h"
#include "base/process_wide.h"
#include "base/spelling.h"
#include "providers/hosting.h"
#include "providers/probe.h"

namespace turnout {
namespace {

struct DisabledProviders {
  LeafMutex mutex;
  std::set<const ProviderEntry*> entries;
};

DisabledProviders& disabled_providers() { return process_wide<DisabledProviders>(); }

bool is_disabled(const ProviderEntry& entry) {
  const std::lock_guard lock(disabled_providers().mutex);
  return disabled_providers().entries.contains(&entry);
}

}  // namespace

const ProviderEntry& find_provider(const std::string& name) {
  const std::string wanted = to_lower(name);
  std::vector<std::string_view> names = {kAnyGpu};
  for (const ProviderEntry* entry : all_providers()) {
    if (answers_to(*entry, wanted)) return *entry;
    names.push_back(entry->full_name);
    if (!entry->short_name.empty()) names.push_back(entry->short_name);
  }
  fail(ErrorCode::InvalidArgument, "Unknown provider '{}'. Did you mean '{}'?", name, nearest(name, names));
}

ProviderStatus status_of(const ProviderEntry& entry) {
  if (!is_disabled(entry)) return probe(entry);
  return {.name = std::string(entry.full_name),
          .reason = "this program has disabled it",
          .fix = "Take it out of turnout.configure(disabled=...), or out of set_disabled_providers()."};
}

std::vector<ProviderStatus> devices() {
  std::vector<ProviderStatus> statuses;
  for (const ProviderEntry* entry : all_providers()) {
    if (!entry->short_name.empty()) statuses.push_back(status_of(*entry));
  }
  return statuses;
}

void set_disabled_providers(const std::vector<std::string>& names) {
  std::set<const ProviderEntry*> entries;
  for (const std::string& name : names) {
    if (to_lower(name) != kAnyGpu) {
      entries.insert(&find_provider(name));
      continue;
    }
    for (const ProviderEntry& entry : known_providers()) {
      if (entry.may_be_gpu) entries.insert(&entry);
    }
  }
  const std::lock_guard lock(disabled_providers().mutex);
  disabled_providers().entries = std::move(entries);
}

void set_conflicts(const std::vector<std::pair<std::string, std::string>>& pairs) {
  std::vector<std::pair<std::string, std::string>> in_full;
  for (const auto& [first, second] : pairs) {
    const auto& pair = in_full.emplace_back(find_provider(first).full_name, find_provider(second).full_name);
    require(pair.first != pair.second, ErrorCode::InvalidArgument,
            "{} cannot conflict with itself. To run it in a worker, give it the option 'isolate'", pair.first);
  }
  set_conflicting_pairs(std::move(in_full));
}

}  // namespace turnout
