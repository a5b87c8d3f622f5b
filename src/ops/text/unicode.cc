#include "ops/text/unicode.h"

#include <bit>
#include <clocale>
#include <cwctype>

namespace turnout {
namespace {

/// Null if the system has none.
locale_t unicode_locale() {
  static const locale_t locale = [] {
    const locale_t neutral = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return neutral != nullptr ? neutral : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
  }();
  return locale;
}

bool has_mapping(char32_t character) {
  return character >= 0x80 && character <= kLastCodePoint && unicode_locale() != nullptr;
}

}  // namespace

char32_t take_character(std::string_view& text) {
  constexpr char32_t kMinOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const char32_t stray = kLastCodePoint + 1 + lead;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || text.size() < length - 1) return stray;
  char32_t character = lead & (0x7F >> length);
  for (const char byte : text.substr(0, length - 1)) {
    if ((byte & 0xC0) != 0x80) return stray;
    character = character << 6 | (byte & 0x3F);
  }
  if (character < kMinOfLength[length] || character > kLastCodePoint) return stray;
  text.remove_prefix(length - 1);
  return character;
}

void append_character(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  if (character > kLastCodePoint) return text.push_back(static_cast<char>(character - kLastCodePoint - 1));
  int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xFF80 >> following | character >> 6 * following));
  while (following-- > 0) text.push_back(static_cast<char>(0x80 | (character >> 6 * following & 0x3F)));
}

char32_t to_lower_case(char32_t character) {
  if (has_mapping(character)) return towlower_l(character, unicode_locale());
  return character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character;
}

char32_t to_upper_case(char32_t character) {
  if (has_mapping(character)) return towupper_l(character, unicode_locale());
  return character >= 'a' && character <= 'z' ? character - ('a' - 'A') : character;
}

}  // namespace turnout
