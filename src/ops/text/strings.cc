#include <utf8proc.h>

#include <algorithm>
#include <unordered_set>

#include "base/memory_budget.h"
#include "ops/common/broadcast.h"
#include "ops/common/checks.h"
#include "ops/registry.h"
#include "ops/text/regex.h"

namespace turnout {
namespace {

void require_strings(const Inference& node) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    require(node.input(i).is_tensor() && node.type(i) == DataType::String, ErrorCode::InvalidGraph,
            "input {} must be a tensor of strings", i);
  }
}

struct StringConcat final : Operator {
  void infer(Inference& node) const override {
    require_strings(node);
    node.set_shape(0, broadcast_inputs(node));
  }

  void evaluate(const Operands& operands) const override {
    combine<std::string>(operands.input(0), operands.input(1), operands.output(),
                         [](const std::string& a, const std::string& b) {
                           // A Loop could double it without end.
                           require_memory(2 * (a.size() + b.size()));
                           return a + b;
                         });
  }
};

struct RegexFullMatch final : Operator {
  explicit RegexFullMatch(NodeReader& node) : regex(compile_regex(node.has("pattern") ? node.text("pattern") : "")) {}

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Bool);
    require_strings(node);
    node.set_shape(0, node.shape(0));
  }

  void evaluate(const Operands& operands) const override {
    bool* result = operands.output().data<bool>();
    for (const std::string& text : operands.input(0).values<std::string>()) *result++ = RE2::FullMatch(text, *regex);
  }

  std::unique_ptr<const RE2> regex;
};

/// Outputs: the pieces, filled up with empty strings, and how many each element has.
struct StringSplit final : Operator {
  explicit StringSplit(NodeReader& node)
      : delimiter(node.has("delimiter") ? node.text("delimiter") : ""), most_splits(node.integer("maxsplit", -1)) {}

  Traits traits() const override { return {.is_dynamic = true}; }

  void infer(Inference& node) const override {
    node.set_type(1, DataType::Int64);
    require_strings(node);
    Dims shape = node.shape(0);
    node.set_shape(1, shape);
    shape.push_back(Dim::fresh());
    node.set_shape(0, std::move(shape));
  }

  std::vector<std::string_view> pieces_of(std::string_view text) const {
    constexpr std::string_view kSpaces = " \t\n\v\f\r";
    std::vector<std::string_view> pieces;
    while (true) {
      if (delimiter.empty()) {
        text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
        if (text.empty()) return pieces;
      }
      size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
      if (std::ssize(pieces) == most_splits) end = std::string_view::npos;
      pieces.push_back(text.substr(0, end));
      if (end == std::string_view::npos) return pieces;
      text.remove_prefix(end + delimiter.size());
    }
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Tensor& x = operands.inputs[0]->tensor();
    std::vector<std::vector<std::string_view>> rows;
    std::vector<int64_t> counts;
    int64_t width = 0;
    for (const std::string& text : x.values<std::string>()) {
      counts.push_back(std::ssize(rows.emplace_back(pieces_of(text))));
      width = std::max(width, counts.back());
    }
    Shape shape = x.shape();
    shape.push_back(width);
    Tensor pieces(DataType::String, std::move(shape));
    for (int64_t i = 0; i < x.size(); ++i)
      std::copy(rows[i].begin(), rows[i].end(), pieces.data<std::string>() + i * width);
    operands.outputs[0] = std::move(pieces);
    operands.outputs[1] = make_tensor(x.shape(), counts);
  }

  std::string delimiter;
  int64_t most_splits;
};

struct StringNormalizer final : Operator {
  enum class Case { Unchanged, Lower, Upper };

  explicit StringNormalizer(NodeReader& node)
      : result_case(node.choice<Case>("case_change_action", {"NONE", "LOWER", "UPPER"})),
        compared_case(node.flag("is_case_sensitive") ? Case::Unchanged : Case::Lower) {
    for (const std::string& word : node.texts("stopwords")) stop_words.insert(in_case(word, compared_case));
  }

  static std::string in_case(std::string_view text, Case wanted) {
    if (wanted == Case::Unchanged) return std::string(text);
    std::string result;
    result.reserve(text.size());
    while (!text.empty()) {
      int32_t point = 0;
      const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
      // Bytes that are not UTF-8 stay. So does U+00DF, for which utf8proc has a capital where Unicode's table has none.
      if (length < 0 || point == 0xDF) {
        result += text.substr(0, length < 0 ? 1 : length);
      } else {
        uint8_t bytes[4];
        point = wanted == Case::Lower ? utf8proc_tolower(point) : utf8proc_toupper(point);
        result.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(point, bytes));
      }
      text.remove_prefix(length < 0 ? 1 : length);
    }
    return result;
  }

  Traits traits() const override { return {.is_dynamic = true}; }

  void infer(Inference& node) const override {
    require_strings(node);
    Dims shape = node.shape(0);
    require(shape.size() == 1 || (shape.size() == 2 && !provably_differ(shape[0], 1)), ErrorCode::InvalidArgument,
            "the input must be a vector or one row");
    shape.back() = Dim::fresh();
    node.set_shape(0, std::move(shape));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Tensor& x = operands.inputs[0]->tensor();
    require(x.shape() == Shape{x.size()} || x.shape() == Shape{1, x.size()}, ErrorCode::InvalidArgument,
            "the input must be a vector or one row");
    std::vector<std::string> kept;
    for (const std::string& text : x.values<std::string>()) {
      if (stop_words.empty() || !stop_words.contains(in_case(text, compared_case)))
        kept.push_back(in_case(text, result_case));
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = x.shape();
    shape.back() = std::ssize(kept);
    Tensor result(DataType::String, std::move(shape));
    std::move(kept.begin(), kept.end(), result.data<std::string>());
    operands.outputs[0] = std::move(result);
  }

  Case result_case;
  Case compared_case;
  std::unordered_set<std::string> stop_words;
};

constexpr OperatorRow kStringOperators[] = {
    {"RegexFullMatch", 20, 1, 1, make<RegexFullMatch>},
    {"StringConcat", 20, 2, 1, make<StringConcat>},
    {"StringNormalizer", 10, 1, 1, make<StringNormalizer>},
    {"StringSplit", 20, 1, 2, make<StringSplit>},
};

}  // namespace

OperatorTable string_operators() { return kStringOperators; }

}  // namespace turnout
