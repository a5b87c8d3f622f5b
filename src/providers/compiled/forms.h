#pragma once

#include <string>

#include "graph/graph.h"

namespace turnout::compiled {

/// Declines the forms of common operators that exporters seldom write, and that compilers get wrong without a word.
std::string objection_to_rare_form(const Node& node);

}  // namespace turnout::compiled
