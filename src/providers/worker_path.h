#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace turnout {

/// Where the program turnout-worker may be, in order: beside the module or program that holds this code, then in the
/// folder where it was built.
std::vector<std::filesystem::path> worker_locations();

/// The first of those that holds it.
std::optional<std::filesystem::path> find_worker();

}  // namespace turnout
