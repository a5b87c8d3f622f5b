#pragma once

#include <cstdint>

namespace turnout::cli {

// Both are exact.
float float16_to_float(uint16_t bits);
float bfloat16_to_float(uint16_t bits);

}  // namespace turnout::cli
