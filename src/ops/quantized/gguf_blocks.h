#pragma once

#include <cstdint>
#include <string_view>

namespace turnout {

/// One of GGUF's ways to store a block of weights.
struct GgufFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  /// Element `i` of a block. Null for the formats that need a code book.
  float (*decode)(const uint8_t* block, int i);
};

/// By DequantizePacked's name for it; null if there is none.
const GgufFormat* find_gguf_format(std::string_view name);

}  // namespace turnout
