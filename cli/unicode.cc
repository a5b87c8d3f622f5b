#include "unicode.h"

#include <bit>
#include <stdexcept>

namespace turnout::cli {
namespace {

constexpr char32_t kEscape = 0xdc00;

bool is_character(char32_t point) { return point <= 0x10ffff && (point < 0xd800 || point > 0xdfff); }

size_t utf8_length(char32_t point) { return point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4; }

char32_t take_code_point(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(first));
  char32_t point = first & (0x7f >> length);
  bool valid = length >= 2 && length <= 4 && length <= text.size();
  for (size_t index = 1; valid && index < length; ++index) {
    valid = (text[index] & 0xc0) == 0x80;
    point = point << 6 | (text[index] & 0x3f);
  }
  valid = valid && is_character(point) && utf8_length(point) == length;
  text.remove_prefix(valid ? length : 1);
  if (valid) return point;
  return first < 0x80 ? first : kEscape + first;
}

}  // namespace

std::u32string to_utf32(std::string_view text) {
  std::u32string points;
  while (!text.empty()) points += take_code_point(text);
  return points;
}

std::string to_utf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t point : text) {
    if (point < 0x80 || (point >= kEscape + 0x80 && point <= kEscape + 0xff)) {
      bytes += static_cast<char>(point);
      continue;
    }
    if (!is_character(point)) throw std::invalid_argument("a string holds a value that is no Unicode character");
    const size_t length = utf8_length(point);
    bytes += static_cast<char>((0xff00 >> length) | (point >> (6 * (length - 1))));
    for (size_t rest = length - 1; rest-- > 0;) bytes += static_cast<char>(0x80 | ((point >> (6 * rest)) & 0x3f));
  }
  return bytes;
}

}  // namespace turnout::cli
