#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout::cli {

/// Takes the given inputs, and makes up each other input that the model needs, the same at every call.
/// A named dimension takes its size from `dimensions`, else from a given input that has it, else 1.
std::vector<Input> gather_inputs(const Session& session, std::vector<Input> inputs,
                                 std::map<std::string, int64_t> dimensions);

}  // namespace turnout::cli
