#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout {

/// The folders of Python packages: those that were added, and that of the environment whose bin/ holds this program.
std::vector<std::filesystem::path> package_folders();

/// Where to try a library, in order: the system's search, then each of `places`. One that is relative is in a package
/// folder, and is left out unless the file exists.
std::vector<std::string> library_candidates(const std::string& file, std::span<const std::string_view> places);

}  // namespace turnout
