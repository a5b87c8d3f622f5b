#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "turnout/tensor.h"

namespace turnout::cli {

using Json = nlohmann::ordered_json;

/// A tensor's "type", "shape" and "first" few elements. For numbers also the "min", "max" and "mean" of the finite ones
/// if there are any, and the count of the "non_finite".
Json summarize(const Tensor& tensor);

/// The same on one line, for people.
std::string describe(const Json& summary);

/// Never fails, whatever bytes the strings hold. Without `indent` it gives one line.
std::string dump(const Json& json, int indent = -1);

}  // namespace turnout::cli
