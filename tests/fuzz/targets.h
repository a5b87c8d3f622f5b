#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace turnout::fuzz {

using Bytes = std::span<const std::byte>;

// Each takes any bytes, and throws only the errors that users are promised.
void read(Bytes model);
void load_and_run(Bytes model);
void decode_arrays(Bytes file);
void decode_message(Bytes message);

/// What the worker would be sent about this model, as decode_message() takes it.
std::vector<std::string> messages_about(Bytes model);

}  // namespace turnout::fuzz
