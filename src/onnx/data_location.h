#pragma once

#include <filesystem>
#include <string_view>

namespace turnout {

/// The path of the external data that a model names. Throws InvalidGraph if that, or a link on the way, leads out of
/// `folder`. `model` is the model's own file, or empty.
std::filesystem::path locate_data(const std::filesystem::path& folder, std::string_view location,
                                  const std::filesystem::path& model);

}  // namespace turnout
