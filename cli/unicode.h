#pragma once

#include <string>
#include <string_view>

namespace turnout::cli {

// Tensors hold UTF-8, and NumPy UTF-32. As in Python's "surrogateescape", a byte that is not UTF-8 becomes a code point
// from U+DC80 to U+DCFF and comes back unchanged.
std::u32string to_utf32(std::string_view text);
/// Throws std::invalid_argument for a value that is no code point.
std::string to_utf8(std::u32string_view text);

}  // namespace turnout::cli
