#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout::cli {

/// Reads the given files, and makes up each other input that the model needs, the same at every call.
/// A named dimension takes its size from `dimensions`, else from a file that has it, else 1.
std::vector<Input> gather_inputs(const Session& session, const std::map<std::string, std::string>& files,
                                 std::map<std::string, int64_t> dimensions);

}  // namespace turnout::cli
