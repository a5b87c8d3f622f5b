#include "unicode.h"

#include <utf8proc.h>

#include <stdexcept>

namespace turnout::cli {
namespace {

constexpr char32_t kEscape = 0xdc00;

}  // namespace

std::u32string to_utf32(std::string_view text) {
  std::u32string points;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
    int32_t point = 0;
    const auto length = utf8proc_iterate(bytes, std::ssize(text), &point);
    points += length > 0 ? static_cast<char32_t>(point) : kEscape + bytes[0];
    text.remove_prefix(length > 0 ? length : 1);
  }
  return points;
}

std::string to_utf8(std::u32string_view text) {
  std::string result;
  for (const char32_t point : text) {
    if (point >= kEscape + 0x80 && point <= kEscape + 0xff) {
      result += static_cast<char>(point);
      continue;
    }
    if (!utf8proc_codepoint_valid(static_cast<int32_t>(point)))
      throw std::invalid_argument("a string holds a value that is no Unicode character");
    uint8_t bytes[4];
    result.append(bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(point), bytes));
  }
  return result;
}

}  // namespace turnout::cli
