#pragma once

#include <string>
#include <string_view>

namespace turnout {

inline constexpr char32_t kLastCodePoint = 0x10FFFF;

/// Takes the first character off UTF-8 text that is not empty. A byte that begins none comes back as itself plus
/// kLastCodePoint + 1, which append_character() undoes.
char32_t take_character(std::string_view& text);
void append_character(std::string& text, char32_t character);

/// By Unicode's simple mappings where the system has a UTF-8 locale, and otherwise for ASCII alone.
char32_t to_lower_case(char32_t character);
char32_t to_upper_case(char32_t character);

}  // namespace turnout
