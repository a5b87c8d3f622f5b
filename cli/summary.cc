#include "summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>

#include "turnout/float16.h"

namespace turnout::cli {
namespace {

constexpr int64_t kShown = 4;

template <typename Stored, typename Convert = std::identity>
void add_numbers(const Tensor& tensor, Json& summary, Convert convert = {}) {
  // In the element's own type, because a double cannot hold every int64.
  using Number = std::decay_t<decltype(convert(Stored{}))>;
  Number lowest{};
  Number highest{};
  long double sum = 0;
  int64_t finite = 0;
  for (int64_t index = 0; index < tensor.size(); ++index) {
    const Number value = convert(tensor.data<Stored>()[index]);
    if (index < kShown) summary["first"].push_back(value);
    if (!std::isfinite(static_cast<double>(value))) continue;
    lowest = finite == 0 ? value : std::min(lowest, value);
    highest = finite == 0 ? value : std::max(highest, value);
    sum += value;
    ++finite;
  }
  if (finite != 0) {
    summary["min"] = lowest;
    summary["max"] = highest;
    summary["mean"] = static_cast<double>(sum / finite);
  }
  summary["non_finite"] = tensor.size() - finite;
}

void add_strings(const Tensor& tensor, Json& summary) {
  for (const std::string& text : tensor.values<std::string>().first(std::min(tensor.size(), kShown))) {
    summary["first"].push_back(text);
  }
}

void add_elements(const Tensor& tensor, Json& summary) {
  switch (tensor.type()) {
    case DataType::Float32:
      return add_numbers<float>(tensor, summary);
    case DataType::Float64:
      return add_numbers<double>(tensor, summary);
    case DataType::Float16:
      return add_numbers<uint16_t>(tensor, summary, [](uint16_t bits) { return Float16{bits}.value(); });
    case DataType::BFloat16:
      return add_numbers<uint16_t>(tensor, summary, [](uint16_t bits) { return BFloat16{bits}.value(); });
    case DataType::Int8:
      return add_numbers<int8_t>(tensor, summary);
    case DataType::Int16:
      return add_numbers<int16_t>(tensor, summary);
    case DataType::Int32:
      return add_numbers<int32_t>(tensor, summary);
    case DataType::Int64:
      return add_numbers<int64_t>(tensor, summary);
    case DataType::UInt8:
      return add_numbers<uint8_t>(tensor, summary);
    case DataType::UInt16:
      return add_numbers<uint16_t>(tensor, summary);
    case DataType::UInt32:
      return add_numbers<uint32_t>(tensor, summary);
    case DataType::UInt64:
      return add_numbers<uint64_t>(tensor, summary);
    case DataType::Bool:
      return add_numbers<bool>(tensor, summary);
    case DataType::String:
      return add_strings(tensor, summary);
    default:
      summary["note"] = "its values are not shown: Python reads this type";
  }
}

std::string brief(const Json& value) {
  return value.is_number_float() ? fmt::format("{:.6g}", value.get<double>()) : dump(value);
}

std::string brief_list(const Json& values) {
  std::vector<std::string> items;
  for (const Json& value : values) items.push_back(brief(value));
  return fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

Json summarize(const Tensor& tensor) {
  Json summary = {{"type", type_name(tensor.type())}, {"shape", tensor.shape()}, {"first", Json::array()}};
  add_elements(tensor, summary);
  return summary;
}

std::string describe(const Json& summary) {
  std::string line = fmt::format("{}[{}]", summary["type"].get<std::string>(), brief_list(summary["shape"]));
  if (summary.contains("note")) return fmt::format("{}  ({})", line, summary["note"].get<std::string>());
  if (!summary["first"].empty()) line += "  first " + brief_list(summary["first"]);
  for (const char* key : {"min", "max", "mean"}) {
    if (summary.contains(key)) line += fmt::format("  {} {}", key, brief(summary[key]));
  }
  if (const auto count = summary.value<int64_t>("non_finite", 0)) line += fmt::format("  ({} not finite)", count);
  return line;
}

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

}  // namespace turnout::cli
