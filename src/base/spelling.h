#pragma once

#include <span>
#include <string>
#include <string_view>

namespace turnout {

std::string to_lower(std::string_view text);

size_t edit_distance(std::string_view a, std::string_view b);

/// The candidate that takes the fewest edits to reach, ignoring letter case; empty if there are none.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);

/// "'a', 'b'"
std::string quoted_list(std::span<const std::string_view> names);

}  // namespace turnout
