#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "ops/node_reader.h"
#include "ops/operator.h"

namespace turnout {

inline constexpr int64_t kNewestOpset = 29;

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";
inline constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// 0 for a domain that Turnout does not know.
int64_t newest_opset(std::string_view domain);

/// How many inputs or outputs a node lists. The first `least` may not be left out, nor may any of an unbounded list.
struct Arity {
  static constexpr size_t kAny = std::numeric_limits<size_t>::max();

  constexpr Arity(size_t exactly) : least(exactly), most(exactly) {}
  constexpr Arity(size_t least, size_t most) : least(least), most(most) {}
  bool requires_entry(size_t index) const { return index < least || (most == kAny && least != 0); }

  size_t least;
  size_t most;
};

/// One operator. Each family's file has a table of these.
struct OperatorRow {
  std::string_view name;
  int64_t first_opset;
  Arity inputs;
  Arity outputs;
  OperatorPtr (*make)(NodeReader& node);
  int64_t last_opset = kNewestOpset;
  std::string_view domain = {};
};

using OperatorTable = std::span<const OperatorRow>;

/// A row of another domain than the default one.
constexpr OperatorRow in_domain(std::string_view domain, OperatorRow row) {
  row.domain = domain;
  return row;
}

/// The usual factory: T(node, arguments...), or T(arguments...) for an operator with nothing to read.
template <typename T, auto... kArguments>
OperatorPtr make([[maybe_unused]] NodeReader& node) {
  if constexpr (std::is_constructible_v<T, NodeReader&, decltype(kArguments)...>) {
    return std::make_shared<const T>(node, kArguments...);
  } else {
    return std::make_shared<const T>(kArguments...);
  }
}

/// Null if Turnout lacks the operator at that opset.
const OperatorRow* find_operator(std::string_view name, int64_t opset, std::string_view domain = {});

/// Every row, in no order.
std::vector<const OperatorRow*> all_operators();

/// Checks the node against the row, and builds its operator.
OperatorPtr read_operator(const OperatorRow& row, NodeReader& node);

}  // namespace turnout
