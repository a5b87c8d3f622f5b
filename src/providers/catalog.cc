#include "providers/catalog.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/fork.h"
#include "base/process_wide.h"
#include "base/spelling.h"
#include "providers/plugin/plugin_provider.h"
#include "providers/probe.h"

namespace turnout {
namespace {

struct RegisteredPlugin {
  RegisteredPlugin(std::string given_name, std::string given_path, plugin::Description found)
      : name(std::move(given_name)),
        path(std::move(given_path)),
        description(std::move(found)),
        options(description.options.begin(), description.options.end()),
        conflicts(description.conflicts.begin(), description.conflicts.end()) {
    description.status.name = description.name;
    description.status.notes.push_back(fmt::format("It is a plugin, from {}.", path));
  }

  std::string name;
  std::string path;
  plugin::Description description;
  std::vector<std::string_view> options;
  std::vector<std::string_view> conflicts;
  ProviderEntry entry = {.short_name = name,
                         .full_name = description.name,
                         .create = plugin::create_provider,
                         .own_options = options,
                         .conflicts = conflicts,
                         .library = path,
                         .status = &description.status};
};

struct Catalog {
  static Catalog& get() { return process_wide<Catalog>(); }

  Catalog() {
    for (const ProviderEntry& entry : known_providers()) entries.push_back(&entry);
  }

  LeafMutex mutex;
  std::vector<const ProviderEntry*> entries;
  std::vector<std::unique_ptr<RegisteredPlugin>> plugins;
};

}  // namespace

bool answers_to(const ProviderEntry& entry, const std::string& lower_name) {
  const std::string full = to_lower(entry.full_name);
  return (!lower_name.empty() && lower_name == entry.short_name) || lower_name == full ||
         lower_name + "executionprovider" == full;
}

std::vector<const ProviderEntry*> all_providers() {
  const std::lock_guard lock(Catalog::get().mutex);
  return Catalog::get().entries;
}

std::unique_ptr<Provider> create_here(const std::string& name, const ProviderSettings& settings) {
  if (!settings.library.empty()) return plugin::create_provider(settings);
  const auto entry = std::ranges::find(known_providers(), name, &ProviderEntry::full_name);
  if (entry == known_providers().end() || entry->create == nullptr)
    throw ProviderError(ProviderCause::Unavailable, "turnout-worker is from another release, which lacks it");
  return entry->create(settings);
}

void register_provider_library(const std::string& name, const std::filesystem::path& library) {
  const std::string lower = to_lower(name);
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::InvalidArgument, "'{}' cannot be registered as the provider '{}': {}.", library.string(), name,
         reason);
  };
  if (lower.empty() || lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos)
    refuse("a name is made of letters, digits, '_', '-' and '.'");
  if (lower == kAnyGpu || lower == kByMeasurement) refuse("that name has a meaning of its own");
  // Workers start later, from whatever folder the application is in by then. A bare name that is not in this folder is
  // left to the loader's search.
  std::error_code error;
  const bool is_searched = !library.has_parent_path() && !std::filesystem::exists(library, error);
  const std::string path =
      is_searched ? library.string() : std::filesystem::absolute(library, error).lexically_normal().string();
  if (path.empty()) refuse("no file is named");
  plugin::Description description = describe_plugin(path);
  if (!description.refusal.empty()) refuse(description.refusal);
  auto plugin = std::make_unique<RegisteredPlugin>(lower, path, std::move(description));

  Catalog& catalog = Catalog::get();
  const std::lock_guard lock(catalog.mutex);
  const ProviderEntry* placeholder = nullptr;
  for (const ProviderEntry* entry : catalog.entries) {
    if (entry->library == path && entry->short_name == lower) return;
    const bool has_full_name = answers_to(*entry, to_lower(plugin->entry.full_name));
    if (has_full_name && entry->create == nullptr) {
      placeholder = entry;
    } else if (has_full_name || answers_to(*entry, lower)) {
      refuse(fmt::format("the name '{}' is taken", has_full_name ? entry->full_name : name));
    }
  }
  // A provider that this release knows by name only may come as a plugin.
  std::erase(catalog.entries, placeholder);
  catalog.entries.insert(catalog.entries.end() - 1, &plugin->entry);
  catalog.plugins.push_back(std::move(plugin));
}

}  // namespace turnout
