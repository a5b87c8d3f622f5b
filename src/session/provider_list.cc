#include "session/provider_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "providers/builtin.h"
#include "session/log.h"
#include "turnout/session.h"

namespace turnout {
namespace {

const ProviderEntry& find_entry(const std::string& name) {
  std::vector<std::string_view> names;
  for (const ProviderEntry& entry : known_providers()) {
    if (name == entry.full_name || (!name.empty() && to_lower(name) == entry.short_name)) return entry;
    names.push_back(entry.full_name);
    if (!entry.short_name.empty()) names.push_back(entry.short_name);
  }
  fail(ErrorCode::InvalidArgument, "Unknown provider '{}'. Did you mean '{}'?", name, nearest(name, names));
}

std::vector<ProviderChoice> default_choices() {
  std::vector<ProviderChoice> choices;
  for (std::string& name : available_providers()) choices.push_back({std::move(name)});
  return choices;
}

}  // namespace

std::vector<std::string> available_providers() {
  std::vector<std::string> names;
  for (const ProviderEntry& entry : known_providers()) {
    if (entry.create != nullptr) names.emplace_back(entry.full_name);
  }
  return names;
}

std::vector<OpenProvider> open_providers(const std::vector<ProviderChoice>& choices, const SessionOptions& options) {
  std::vector<OpenProvider> opened;
  std::vector<const ProviderEntry*> seen;
  std::vector<std::string_view> missing;
  for (const ProviderChoice& choice : choices.empty() ? default_choices() : choices) {
    const ProviderEntry& entry = find_entry(choice.name);
    if (std::find(seen.begin(), seen.end(), &entry) != seen.end()) continue;
    seen.push_back(&entry);
    if (entry.create == nullptr) {
      missing.push_back(entry.full_name);
    } else {
      opened.push_back({{std::string(entry.full_name), choice.options}, entry.create()});
    }
  }
  if (opened.empty()) {
    fail(ErrorCode::InvalidArgument,
         "No listed provider can be used: this release of Turnout does not have {}. Add '{}' to the list.",
         quoted_list(missing), available_providers().back());
  }
  if (!missing.empty()) {
    log(options, LogLevel::Warning,
        fmt::format("{} was requested but cannot be used, so this model runs on {}.\n"
                    "Cause: this release of Turnout does not have it. Take it off the list to silence this warning.",
                    quoted_list(missing), opened.front().choice.name));
  }
  return opened;
}

const Provider& choose_provider(const std::vector<OpenProvider>& providers, const Graph& graph) {
  std::string reasons;
  for (const OpenProvider& candidate : providers) {
    const std::vector<Claim> claims = candidate.provider->claim(graph);
    const auto refused = std::find_if(claims.begin(), claims.end(), [](const Claim& claim) { return !claim.accepted; });
    if (refused == claims.end()) return *candidate.provider;
    const Node& node = *graph.nodes()[refused - claims.begin()];
    reasons +=
        fmt::format("\n{} declines {} node '{}': {}", candidate.choice.name, node.op_type, node.name, refused->reason);
  }
  fail(ErrorCode::NotImplemented, "No listed provider can run this model.{}", reasons);
}

}  // namespace turnout
