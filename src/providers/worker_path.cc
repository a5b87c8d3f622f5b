#include "providers/worker_path.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string_view>

namespace turnout {

std::vector<std::filesystem::path> worker_locations() {
  constexpr std::string_view kName = "turnout-worker";
  constexpr std::string_view kBuildFolder = TURNOUT_WORKER_FOLDER;
  std::vector<std::filesystem::path> locations;
  // A relative name would be looked up in whatever folder the application is in by now.
  Dl_info module = {};
  if (dladdr(reinterpret_cast<const void*>(&worker_locations), &module) != 0 && module.dli_fname != nullptr &&
      module.dli_fname[0] == '/') {
    locations.push_back(std::filesystem::path(module.dli_fname).parent_path() / kName);
  }
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error) locations.push_back(program.parent_path() / kName);
  if (kBuildFolder.empty()) return locations;
  // Once a build under /tmp is deleted, anybody could put a program there.
  const std::filesystem::path built = std::filesystem::path(kBuildFolder) / kName;
  struct stat file = {};
  if (lstat(built.c_str(), &file) != 0 || file.st_uid == 0 || file.st_uid == geteuid()) locations.push_back(built);
  return locations;
}

std::optional<std::filesystem::path> find_worker() {
  for (const std::filesystem::path& location : worker_locations()) {
    if (access(location.c_str(), X_OK) == 0) return location;
  }
  return std::nullopt;
}

}  // namespace turnout
