#pragma once

#include <string>
#include <vector>

namespace turnout::testing {

inline constexpr int kStormWidth = 16;

/// Two layers of MatMul and Relu over "x", of any number of rows. Its weights are small integers, so all are exact.
std::string storm_model();

std::vector<float> storm_answer(std::vector<float> x);

}  // namespace turnout::testing
