#include "config/substitutes.h"

#include <algorithm>
#include <mutex>

#include "base/os/fork.h"
#include "base/process_wide.h"
#include "base/spelling.h"
#include "config/availability.h"

namespace turnout {
namespace {

Substitutes in_canonical_names(const Substitutes& given) {
  Substitutes table;
  for (const auto& [name, others] : given) {
    std::vector<std::string>& list = table[canonical_name(name)];
    for (const std::string& other : others) list.push_back(canonical_name(other));
  }
  return table;
}

struct DefaultSubstitutes {
  DefaultSubstitutes() {
    for (const ProviderEntry& entry : known_providers()) {
      if (!entry.substitute.empty())
        table[std::string(entry.full_name)] = {canonical_name(std::string(entry.substitute))};
    }
  }

  LeafMutex mutex;
  Substitutes table;
};

DefaultSubstitutes& defaults() { return process_wide<DefaultSubstitutes>(); }

void follow(const std::string& name, const Substitutes& table, std::vector<std::string>& seen) {
  if (std::ranges::find(seen, name) != seen.end()) return;
  seen.push_back(name);
  const auto entry = table.find(name);
  if (entry == table.end()) return;
  for (const std::string& next : entry->second) follow(next, table, seen);
}

}  // namespace

std::string canonical_name(const std::string& name) {
  return std::string(to_lower(name) == kAnyGpu ? kAnyGpu : find_provider(name).full_name);
}

Substitutes effective_substitutes(const SessionOptions& options) {
  if (options.substitutes) return in_canonical_names(*options.substitutes);
  const std::lock_guard lock(defaults().mutex);
  return defaults().table;
}

std::vector<std::string> substitutes_of(const std::string& name, const Substitutes& table) {
  std::vector<std::string> names;
  follow(name, table, names);
  names.erase(names.begin());
  return names;
}

void set_default_substitutes(const Substitutes& substitutes) {
  Substitutes table = in_canonical_names(substitutes);
  const std::lock_guard lock(defaults().mutex);
  defaults().table = std::move(table);
}

}  // namespace turnout
