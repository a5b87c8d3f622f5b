#pragma once

#include <cstdint>

#include "turnout/data_type.h"

namespace turnout {

/// c = bias + a * B for one row, and a panel that is packed as one of floats is, but with Float16 or BFloat16 elements.
struct HalfRowProduct {
  const float* a;
  const uint16_t* panel;
  DataType type;
  int64_t depth;
  int64_t columns;
  /// Optional, and padded to whole vectors.
  const float* bias;
  float* c;
};

}  // namespace turnout
