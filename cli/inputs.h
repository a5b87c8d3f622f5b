#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout::cli {

/// Takes the given inputs, and after them makes up each other input that the model needs, the same at every call.
/// A named dimension takes its size from `dimensions`, else from a given input that has it, else 1.
std::vector<Input> gather_inputs(const Session& session, std::vector<Input> inputs,
                                 std::map<std::string, int64_t> dimensions);

/// Runs the session. If it rejects the inputs, the error says which of them were made up, and how to give them.
std::vector<Value> run_with_made_up(const Session& session, const std::vector<Input>& inputs, size_t given,
                                    const std::vector<std::string>& outputs = {});

}  // namespace turnout::cli
