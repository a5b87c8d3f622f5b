#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace turnout::cli {

// Both throw std::system_error, with the path in its message.

/// Reads to the end, so pipes work too.
std::string read_file(const std::filesystem::path& path);

/// Writes the parts in order. A reader sees the old file or the whole new one, and a failure leaves the old one.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace turnout::cli
