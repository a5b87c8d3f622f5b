#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace turnout {

/// "512 B", "1.5 MB", in powers of 1000.
std::string format_bytes(int64_t bytes);

/// "12%", and "under 1%" or "over 99%" where rounding would claim none or all.
std::string format_share(double part, double whole);

/// "1 node", "2 nodes"
std::string count_of(size_t count, std::string_view noun);

}  // namespace turnout
