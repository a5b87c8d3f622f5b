#pragma once

#include <string>

#include "turnout/session.h"

namespace turnout::cli {

/// Each provider that has run, with its device and its share of the estimated work. Throws if the first in the list,
/// which is the one under test, did none.
std::string where_it_ran(const Session& session);

/// Runs until "auto", if the session has it, has made its choice for these inputs.
void let_it_settle(const Session& session, const std::vector<Input>& inputs);

}  // namespace turnout::cli
