// onnxruntime's Tokenizer, with which scikit-learn's text pipelines begin.
#include <algorithm>

#include "base/error.h"
#include "ops/inference.h"
#include "ops/registry.h"
#include "ops/text/regex.h"

namespace turnout {
namespace {

using Tokens = std::vector<std::string_view>;

bool starts_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

size_t next_character(std::string_view text, size_t position) {
  for (++position; position < text.size() && !starts_a_character(text[position]);) ++position;
  return position;
}

/// The longest matches from left to right, or what lies between them.
void split_by(RegexMatcher& matcher, std::string_view text, bool keeps_matches, Tokens& tokens) {
  size_t rest = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = matcher.longest_match(text, start).value_or(start);
    if (end == start) {
      start = next_character(text, start);
      continue;
    }
    tokens.push_back(keeps_matches ? text.substr(start, end - start) : text.substr(rest, start - rest));
    rest = start = end;
  }
  if (!keeps_matches) tokens.push_back(text.substr(rest));
}

struct Tokenizer final : Operator {
  explicit Tokenizer(NodeReader& node)
      : padding(node.text("pad_value")),
        least_characters(node.integer("mincharnum")),
        has_marks(node.flag("mark")),
        keeps_matches(node.has("tokenexp")) {
    std::vector<std::string> texts = keeps_matches ? std::vector{node.text("tokenexp")} : node.texts("separators");
    require(!texts.empty() && least_characters > 0, ErrorCode::InvalidGraph,
            "it needs tokenexp or separators, and a positive mincharnum");
    if (texts.size() == 1 && texts[0] == (keeps_matches ? "." : "")) {
      texts = {"(?s)."};
      keeps_matches = true;
    }
    for (const std::string& text : texts) patterns.emplace_back(text);
  }

  Traits traits() const override { return {.is_dynamic = true}; }

  void infer(Inference& node) const override {
    require(node.type(0) == DataType::String, ErrorCode::InvalidGraph, "its input must hold strings");
    Dims shape = node.shape(0);
    shape.push_back(Dim::fresh());
    node.set_shape(0, std::move(shape));
  }

  Tokens tokens_of(std::string_view text, std::vector<RegexMatcher>& matchers) const {
    Tokens tokens = {text};
    for (RegexMatcher& matcher : matchers) {
      for (const std::string_view piece : std::exchange(tokens, {})) split_by(matcher, piece, keeps_matches, tokens);
    }
    std::erase_if(tokens, [this](std::string_view token) {
      return std::ranges::count_if(token, starts_a_character) < least_characters;
    });
    if (has_marks) {
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
    return tokens;
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Tensor& input = operands.inputs[0]->tensor();
    std::vector<RegexMatcher> matchers(patterns.begin(), patterns.end());
    std::vector<Tokens> rows;
    size_t width = 0;
    for (const std::string& text : input.values<std::string>())
      width = std::max(width, rows.emplace_back(tokens_of(text, matchers)).size());
    Shape shape = input.shape();
    shape.push_back(static_cast<int64_t>(width));
    Tensor output(DataType::String, std::move(shape));
    auto* next = output.data<std::string>();
    for (const Tokens& row : rows)
      next = std::fill_n(std::copy(row.begin(), row.end(), next), width - row.size(), padding);
    operands.outputs[0] = std::move(output);
  }

  std::string padding;
  int64_t least_characters;
  bool has_marks;
  bool keeps_matches;
  std::vector<Regex> patterns;
};

constexpr OperatorRow kTokenizerOperators[] = {in_domain(kMicrosoftDomain, {"Tokenizer", 1, 1, 1, make<Tokenizer>})};

}  // namespace

OperatorTable microsoft_tokenizer_operators() { return kTokenizerOperators; }

}  // namespace turnout
