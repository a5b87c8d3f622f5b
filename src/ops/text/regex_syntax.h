#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace turnout {

/// Sorted and disjoint. Each includes both its ends.
using CharacterRanges = std::vector<std::pair<char32_t, char32_t>>;

enum class Anchor { TextStart, TextEnd, LineStart, LineEnd, WordBoundary, NoWordBoundary };

/// A regular expression as a tree. Captures and laziness are dropped, as they change no longest match.
struct RegexTerm {
  enum class Kind { Sequence, Choice, Repeat, Character, Assertion };
  static constexpr int kUnbounded = -1;

  Kind kind = Kind::Sequence;
  std::vector<RegexTerm> parts = {};
  CharacterRanges characters = {};
  Anchor anchor = Anchor::TextStart;
  int least = 0;
  int most = 0;
};

/// Reads RE2's syntax. Throws InvalidGraph for a mistake, and NotImplemented for \p, \P and \C.
RegexTerm parse_regex(std::string_view pattern);

}  // namespace turnout
