#pragma once

#include <cstdint>
#include <optional>

#include "ops/text/regex_syntax.h"

namespace turnout {

/// A regular expression in RE2's syntax, as an automaton over UTF-8 text.
class Regex {
 public:
  explicit Regex(std::string_view pattern);

 private:
  friend class RegexMatcher;

  struct State {
    enum class Kind { Accept, Fork, Character, Assertion };

    Kind kind = Kind::Accept;
    int32_t next = 0;
    /// The second way out of a fork.
    int32_t other = 0;
    Anchor anchor = Anchor::TextStart;
    CharacterRanges characters = {};
  };

  int32_t add(State state);
  /// Gives the state from which `term` leads to `next`.
  int32_t compile(const RegexTerm& term, int32_t next);

  std::vector<State> states_;
  int32_t start_ = 0;
  size_t cost_ = 0;
};

/// Follows all paths at once, so its time is linear in the text. It has scratch space, so serves one thread.
class RegexMatcher {
 public:
  explicit RegexMatcher(const Regex& regex) : regex_(regex), visits_(regex.states_.size()) {}

  /// Where the longest match that begins at `start` ends.
  std::optional<size_t> longest_match(std::string_view text, size_t start = 0);

 private:
  const Regex& regex_;
  /// The last step at which each state was reached.
  std::vector<uint64_t> visits_;
  uint64_t step_ = 0;
  std::vector<int32_t> pending_;
  std::vector<int32_t> waiting_;
};

}  // namespace turnout
