#include "ops/text/regex.h"

#include <algorithm>

#include "base/error.h"
#include "ops/text/unicode.h"

namespace turnout {
namespace {

// Repetitions inside repetitions multiply.
constexpr size_t kMaxRegexCost = 1'000'000;

bool is_word_byte(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool holds_at(Anchor anchor, std::string_view text, size_t position) {
  const char before = position > 0 ? text[position - 1] : '\n';
  const char after = position < text.size() ? text[position] : '\n';
  if (anchor == Anchor::TextStart) return position == 0;
  if (anchor == Anchor::TextEnd) return position == text.size();
  if (anchor == Anchor::LineStart) return before == '\n';
  if (anchor == Anchor::LineEnd) return after == '\n';
  return (is_word_byte(before) != is_word_byte(after)) == (anchor == Anchor::WordBoundary);
}

bool includes(const CharacterRanges& ranges, char32_t character) {
  const auto found =
      std::partition_point(ranges.begin(), ranges.end(), [&](const auto& range) { return range.second < character; });
  return found != ranges.end() && found->first <= character;
}

}  // namespace

Regex::Regex(std::string_view pattern) { start_ = compile(parse_regex(pattern), add({})); }

int32_t Regex::add(State state) {
  states_.push_back(std::move(state));
  return static_cast<int32_t>(states_.size()) - 1;
}

int32_t Regex::compile(const RegexTerm& term, int32_t next) {
  cost_ += 1 + term.characters.size();
  require(cost_ <= kMaxRegexCost, ErrorCode::InvalidGraph, "the pattern is too large");
  const auto fork = [&](int32_t one, int32_t other) { return add({State::Kind::Fork, one, other}); };
  switch (term.kind) {
    case RegexTerm::Kind::Character:
      return add({.kind = State::Kind::Character, .next = next, .characters = term.characters});
    case RegexTerm::Kind::Assertion:
      return add({.kind = State::Kind::Assertion, .next = next, .anchor = term.anchor});
    case RegexTerm::Kind::Sequence:
      for (size_t i = term.parts.size(); i-- > 0;) next = compile(term.parts[i], next);
      return next;
    case RegexTerm::Kind::Choice: {
      int32_t entry = compile(term.parts[0], next);
      for (size_t i = 1; i < term.parts.size(); ++i) entry = fork(entry, compile(term.parts[i], next));
      return entry;
    }
    case RegexTerm::Kind::Repeat:
      break;
  }
  int32_t entry = next;
  if (term.most == RegexTerm::kUnbounded) {
    entry = fork(next, next);
    const int32_t again = compile(term.parts[0], entry);
    states_[entry].next = again;
  }
  for (int i = term.least; i < term.most; ++i) entry = fork(compile(term.parts[0], entry), next);
  for (int i = 0; i < term.least; ++i) entry = compile(term.parts[0], entry);
  return entry;
}

std::optional<size_t> RegexMatcher::longest_match(std::string_view text, size_t start) {
  using Kind = Regex::State::Kind;
  std::optional<size_t> end;
  pending_.assign(1, regex_.start_);
  for (std::string_view rest = text.substr(start); !pending_.empty();) {
    const size_t position = text.size() - rest.size();
    ++step_;
    waiting_.clear();
    while (!pending_.empty()) {
      const int32_t number = pending_.back();
      pending_.pop_back();
      if (std::exchange(visits_[number], step_) == step_) continue;
      const Regex::State& state = regex_.states_[number];
      if (state.kind == Kind::Accept) end = position;
      if (state.kind == Kind::Character) waiting_.push_back(number);
      if (state.kind == Kind::Fork) pending_.push_back(state.other);
      if (state.kind == Kind::Fork || (state.kind == Kind::Assertion && holds_at(state.anchor, text, position)))
        pending_.push_back(state.next);
    }
    if (rest.empty()) break;
    const char32_t character = take_character(rest);
    for (const int32_t number : waiting_) {
      if (includes(regex_.states_[number].characters, character)) pending_.push_back(regex_.states_[number].next);
    }
  }
  return end;
}

}  // namespace turnout
