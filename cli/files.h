#pragma once

#include <filesystem>
#include <string>

namespace turnout::cli {

/// Reads to the end, so pipes work too. Throws std::system_error, with the path in its message.
std::string read_file(const std::filesystem::path& path);

}  // namespace turnout::cli
