// onnxruntime's Tokenizer, with which scikit-learn's text pipelines begin.
#include <algorithm>
#include <array>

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

class TokenPattern {
 public:
  explicit TokenPattern(const std::string& text)
      : regex_(compile_regex(text)), is_ascii_run_(RE2::FullMatch(text, R"(\[[\w -]+\]\+)")) {
    for (int byte = 0; is_ascii_run_ && byte < 0x80; ++byte)
      in_run_[byte] = RE2::FullMatch(std::string(1, static_cast<char>(byte)), *regex_);
  }

  /// The longest matches from left to right, or what lies between them.
  void split(std::string_view text, bool keeps_matches, Tokens& tokens) const {
    size_t rest = 0;
    for (size_t start = 0; start < text.size();) {
      const std::string_view match = find(text, start);
      start = match.data() - text.data();
      if (match.empty()) {
        start = next_character(text, start);
        continue;
      }
      tokens.push_back(keeps_matches ? match : text.substr(rest, start - rest));
      rest = start += match.size();
    }
    if (!keeps_matches) tokens.push_back(text.substr(rest));
  }

 private:
  /// The first match from `start` on, or else the empty end of the text.
  std::string_view find(std::string_view text, size_t start) const {
    if (is_ascii_run_) {
      const auto is_in_run = [this](uint8_t byte) { return in_run_[byte]; };
      const auto first = std::find_if(text.begin() + start, text.end(), is_in_run);
      return {first, std::find_if_not(first, text.end(), is_in_run)};
    }
    re2::StringPiece match;
    if (!regex_->Match(text, start, text.size(), RE2::UNANCHORED, &match, 1)) return text.substr(text.size());
    return {match.data(), match.size()};
  }

  std::unique_ptr<const RE2> regex_;
  /// Like `[a-zA-Z0-9_]+`, which scikit-learn's converter writes. A call of RE2 costs more than scanning a word does,
  /// so such a pattern is matched with a table.
  bool is_ascii_run_;
  std::array<bool, 256> in_run_ = {};
};

Tokens characters_of(std::string_view text) {
  Tokens characters;
  for (size_t start = 0; start < text.size(); start += characters.back().size())
    characters.push_back(text.substr(start, next_character(text, start) - start));
  return characters;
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
    if (texts.size() == 1 && texts[0] == (keeps_matches ? "." : "")) return;
    for (const std::string& text : texts) patterns.emplace_back(text);
  }

  Traits traits() const override { return {.is_dynamic = true}; }

  void infer(Inference& node) const override {
    require(node.type(0) == DataType::String, ErrorCode::InvalidGraph, "its input must hold strings");
    Dims shape = node.shape(0);
    shape.push_back(Dim::fresh());
    node.set_shape(0, std::move(shape));
  }

  Tokens tokens_of(std::string_view text) const {
    Tokens tokens = patterns.empty() ? characters_of(text) : Tokens{text};
    for (const TokenPattern& pattern : patterns) {
      for (const std::string_view piece : std::exchange(tokens, {})) pattern.split(piece, keeps_matches, tokens);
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
    std::vector<Tokens> rows;
    size_t width = 0;
    for (const std::string& text : input.values<std::string>())
      width = std::max(width, rows.emplace_back(tokens_of(text)).size());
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
  /// Empty if each character is a token.
  std::vector<TokenPattern> patterns;
};

constexpr OperatorRow kTokenizerOperators[] = {in_domain(kMicrosoftDomain, {"Tokenizer", 1, 1, 1, make<Tokenizer>})};

}  // namespace

OperatorTable microsoft_tokenizer_operators() { return kTokenizerOperators; }

}  // namespace turnout
