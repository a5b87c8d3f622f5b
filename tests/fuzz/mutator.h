#pragma once

#include <string>
#include <string_view>

// Changes to protobuf messages that keep them well formed. After most changes of raw bytes, a length is wrong and the
// reader refuses at once, so the operators would never be reached.

namespace turnout::fuzz {

std::string mutate(std::string_view message, unsigned seed);

/// `message`, with a field of `donor` that lies at the same place in the schema.
std::string cross(std::string_view message, std::string_view donor, unsigned seed);

}  // namespace turnout::fuzz
