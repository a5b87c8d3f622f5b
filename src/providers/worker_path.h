#pragma once

#include <filesystem>
#include <vector>

namespace turnout {

/// Where the program turnout-worker may be, in order: beside the module or program that holds this code, then in the
/// folder where it was built.
std::vector<std::filesystem::path> worker_locations();

}  // namespace turnout
