#include "ops/text/regex_syntax.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "base/error.h"
#include "ops/text/unicode.h"

namespace turnout {
namespace {

constexpr int kDeepestGroup = 200;
constexpr int kMaxRepeats = 1000;
constexpr char32_t kLastCasedCharacter = 0x1E943;

/// Each class lists the ends of its ranges.
constexpr std::pair<std::string_view, std::string_view> kNamedClasses[] = {{"alnum", "09AZaz"},
                                                                           {"alpha", "AZaz"},
                                                                           {"ascii", {"\0\x7f", 2}},
                                                                           {"blank", "\t\t  "},
                                                                           {"cntrl", {"\0\x1f\x7f\x7f", 4}},
                                                                           {"digit", "09"},
                                                                           {"graph", "!~"},
                                                                           {"lower", "az"},
                                                                           {"print", " ~"},
                                                                           {"punct", "!/:@[`{~"},
                                                                           {"space", "\t\r  "},
                                                                           {"upper", "AZ"},
                                                                           {"word", "09AZ__az"},
                                                                           {"xdigit", "09AFaf"}};

CharacterRanges ranges_from(std::string_view ends) {
  CharacterRanges ranges;
  for (size_t i = 0; i < ends.size(); i += 2) ranges.emplace_back(ends[i], ends[i + 1]);
  return ranges;
}

CharacterRanges tidied(CharacterRanges ranges) {
  std::sort(ranges.begin(), ranges.end());
  CharacterRanges result;
  for (const auto& range : ranges) {
    if (result.empty() || range.first > result.back().second + 1) result.push_back(range);
    result.back().second = std::max(result.back().second, range.second);
  }
  return result;
}

CharacterRanges complement(const CharacterRanges& ranges) {
  CharacterRanges result;
  char32_t next = 0;
  for (const auto& [first, last] : ranges) {
    if (first > next) result.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= kLastCodePoint) result.emplace_back(next, kLastCodePoint);
  return result;
}

/// Pairs of characters that differ only in case.
const CharacterRanges& case_pairs() {
  static const CharacterRanges pairs = [] {
    CharacterRanges found;
    for (char32_t c = 0; c <= kLastCasedCharacter; ++c) {
      for (const char32_t other : {to_lower_case(c), to_upper_case(c), to_lower_case(to_upper_case(c))}) {
        // The Turkish dotted and dotless i are letters of their own.
        if (other != c && c != 0x130 && c != 0x131) found.insert(found.end(), {{c, other}, {other, c}});
      }
    }
    return found;
  }();
  return pairs;
}

class RegexParser {
 public:
  explicit RegexParser(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  RegexTerm parse() {
    RegexTerm term = alternatives(0);
    expect(rest_.empty(), "a ')' has no '('");
    return term;
  }

 private:
  using Kind = RegexTerm::Kind;

  struct Flags {
    bool ignores_case = false;
    bool has_lines = false;
    bool dot_takes_newline = false;
  };

  void expect(bool condition, std::string_view fault) const {
    require(condition, ErrorCode::InvalidGraph, "the pattern '{}' is invalid: {}", pattern_, fault);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t next() {
    expect(!rest_.empty(), "it ends too early");
    return take_character(rest_);
  }

  /// Takes up to `most_digits`.
  std::optional<int> number(int base, size_t most_digits) {
    const std::string_view digits = rest_.substr(0, most_digits);
    uint32_t value = 0;
    const std::from_chars_result result = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (result.ec != std::errc()) return std::nullopt;
    rest_.remove_prefix(result.ptr - digits.data());
    return static_cast<int>(value);
  }

  CharacterRanges finished(CharacterRanges ranges, bool is_negated) const {
    if (flags_.ignores_case) {
      const CharacterRanges given = ranges;
      for (const auto& [character, other] : case_pairs()) {
        for (const auto& [first, last] : given) {
          if (first <= character && character <= last) ranges.emplace_back(other, other);
        }
      }
    }
    return is_negated ? complement(tidied(std::move(ranges))) : tidied(std::move(ranges));
  }

  RegexTerm literal(char32_t character) const {
    return {.kind = Kind::Character, .characters = finished({{character, character}}, false)};
  }

  /// \d, \s, \w and their opposites.
  std::optional<CharacterRanges> shorthand_class() {
    for (const std::string_view escape : {"\\p", "\\P", "\\C"})
      require(!rest_.starts_with(escape), ErrorCode::NotImplemented, "{} is not supported in the pattern '{}'", escape,
              pattern_);
    constexpr std::string_view kLetters = "dswDSW";
    constexpr std::string_view kEnds[] = {"09", "\t\n\f\r  ", "09AZ__az"};
    const size_t found = rest_.size() > 1 && rest_[0] == '\\' ? kLetters.find(rest_[1]) : std::string_view::npos;
    if (found == std::string_view::npos) return std::nullopt;
    rest_.remove_prefix(2);
    return finished(ranges_from(kEnds[found % 3]), found >= 3);
  }

  /// [:alpha:] and the like.
  std::optional<CharacterRanges> named_class() {
    if (!rest_.starts_with("[:") || rest_.find(":]", 2) == std::string_view::npos) return std::nullopt;
    skip("[:");
    const bool is_negated = skip("^");
    for (const auto& [name, ends] : kNamedClasses) {
      if (skip(std::string(name) + ":]")) return finished(ranges_from(ends), is_negated);
    }
    expect(false, "a class has an unknown name");
    return std::nullopt;
  }

  char32_t character() {
    if (!skip("\\")) return next();
    const auto is_octal = [&](size_t index) {
      return index < rest_.size() && rest_[index] >= '0' && rest_[index] <= '7';
    };
    if (is_octal(0) && (rest_[0] == '0' || is_octal(1))) return number(8, 3).value_or(0);
    if (skip("x")) {
      const bool is_braced = skip("{");
      const size_t before = rest_.size();
      const auto code = static_cast<char32_t>(number(16, is_braced ? 8 : 2).value_or(-1));
      expect(code <= kLastCodePoint && (is_braced ? skip("}") : before - rest_.size() == 2),
             "\\x needs a character's number");
      return code;
    }
    const char32_t escaped = next();
    const size_t control = std::u32string_view(U"afnrtv").find(escaped);
    if (control != std::u32string_view::npos) return U"\a\f\n\r\t\v"[control];
    const bool is_letter = to_lower_case(escaped) != to_upper_case(escaped);
    expect(escaped < 0x80 && !is_letter && (escaped < '0' || escaped > '9'), "an escape is unknown");
    return escaped;
  }

  CharacterRanges bracketed_class() {
    const bool is_negated = skip("^");
    CharacterRanges ranges;
    do {
      std::optional<CharacterRanges> part = named_class();
      if (!part) part = shorthand_class();
      if (!part) {
        const char32_t first = character();
        const char32_t last = !rest_.starts_with("-]") && skip("-") ? character() : first;
        expect(first <= last, "a range is reversed");
        part = {{first, last}};
      }
      ranges.insert(ranges.end(), part->begin(), part->end());
    } while (!skip("]"));
    return finished(std::move(ranges), is_negated);
  }

  /// Nothing for one that only sets flags.
  std::optional<RegexTerm> group(int depth) {
    const Flags outer = flags_;
    expect(!rest_.starts_with("?<=") && !rest_.starts_with("?<!"), "it looks behind");
    if (skip("?P<") || skip("?<")) {
      while (!skip(">")) next();
    } else if (skip("?")) {
      for (bool is_set = true; !skip(":");) {
        const char32_t flag = next();
        if (flag == ')') return std::nullopt;
        expect(std::u32string_view(U"imsU-").find(flag) != std::u32string_view::npos, "a flag is unknown");
        if (flag == '-') is_set = false;
        if (flag == 'i') flags_.ignores_case = is_set;
        if (flag == 'm') flags_.has_lines = is_set;
        if (flag == 's') flags_.dot_takes_newline = is_set;
      }
    }
    RegexTerm term = alternatives(depth + 1);
    expect(skip(")"), "a '(' has no ')'");
    flags_ = outer;
    return term;
  }

  RegexTerm atom() {
    const std::pair<std::string_view, Anchor> anchors[] = {
        {"^", flags_.has_lines ? Anchor::LineStart : Anchor::TextStart},
        {"$", flags_.has_lines ? Anchor::LineEnd : Anchor::TextEnd},
        {"\\A", Anchor::TextStart},
        {"\\z", Anchor::TextEnd},
        {"\\b", Anchor::WordBoundary},
        {"\\B", Anchor::NoWordBoundary}};
    for (const auto& [spelling, anchor] : anchors) {
      if (skip(spelling)) return {.kind = Kind::Assertion, .anchor = anchor};
    }
    if (skip("."))
      return {.kind = Kind::Character, .characters = complement(ranges_from(flags_.dot_takes_newline ? "" : "\n\n"))};
    if (skip("[")) return {.kind = Kind::Character, .characters = bracketed_class()};
    if (std::optional<CharacterRanges> ranges = shorthand_class())
      return {.kind = Kind::Character, .characters = std::move(*ranges)};
    return literal(character());
  }

  /// Without its part. Braces that hold no count are ordinary characters.
  std::optional<RegexTerm> repetition() {
    const auto repeat = [](int least, int most) {
      return RegexTerm{.kind = Kind::Repeat, .least = least, .most = most};
    };
    if (skip("*")) return repeat(0, RegexTerm::kUnbounded);
    if (skip("+")) return repeat(1, RegexTerm::kUnbounded);
    if (skip("?")) return repeat(0, 1);
    const std::string_view start = rest_;
    if (const std::optional<int> least = skip("{") ? number(10, 9) : std::nullopt) {
      const int most = skip(",") ? number(10, 9).value_or(RegexTerm::kUnbounded) : *least;
      if (skip("}")) {
        expect(std::max(*least, most) <= kMaxRepeats && (most == RegexTerm::kUnbounded || *least <= most),
               "a count is out of range");
        return repeat(*least, most);
      }
    }
    rest_ = start;
    return std::nullopt;
  }

  RegexTerm sequence(int depth) {
    RegexTerm term;
    bool was_repeated = false;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      std::optional<RegexTerm> part = repetition();
      const bool is_repeated = part.has_value();
      if (part) {
        expect(!term.parts.empty() && !was_repeated, "a repetition has nothing to repeat");
        skip("?");
        part->parts.push_back(std::move(term.parts.back()));
        term.parts.pop_back();
      } else if (skip("\\Q")) {
        while (!rest_.empty() && !skip("\\E")) term.parts.push_back(literal(next()));
      } else {
        part = skip("(") ? group(depth) : atom();
      }
      if (part) term.parts.push_back(std::move(*part));
      was_repeated = is_repeated || (was_repeated && !part);
    }
    return term;
  }

  RegexTerm alternatives(int depth) {
    expect(depth <= kDeepestGroup, "its groups nest too deeply");
    RegexTerm term = {.kind = Kind::Choice};
    do {
      term.parts.push_back(sequence(depth));
    } while (skip("|"));
    return term;
  }

  std::string_view pattern_;
  std::string_view rest_;
  Flags flags_;
};

}  // namespace

RegexTerm parse_regex(std::string_view pattern) { return RegexParser(pattern).parse(); }

}  // namespace turnout
