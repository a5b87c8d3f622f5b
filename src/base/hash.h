#pragma once

#include <string>
#include <string_view>

namespace turnout {

/// XXH3's 128 bits as 32 hexadecimal digits. Unlike std::hash, it is the same in every build, so it can be stored.
/// It guards against accidents, and not against an attacker.
std::string stable_hash(std::string_view bytes);

}  // namespace turnout
