#include "passes/exactness.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>

#include "passes/match.h"

namespace turnout {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::find(op_types, node.op_type) != op_types.end();
}

bool jumps_with(const Node& node, size_t input) {
  // What a body does with a value is not looked into.
  if (!node.regions.empty()) return true;
  if (node.op_type == "Div") return input == 1;
  if (node.op_type == "Cast") return node.output() != nullptr && !is_floating(node.output()->fact.type);
  if (node.op_type == "Pow") {
    const float exponent = scalar_beside(node.input(1), node.input(0)).value_or(-1);
    return exponent < 0 || exponent != std::rint(exponent);
  }
  return is_one_of(
      node, {"Acos",  "Acosh",           "ArgMax",  "ArgMin",         "Asin",       "Atanh", "BitCast",     "Ceil",
             "Equal", "Floor",           "Greater", "GreaterOrEqual", "Hardmax",    "Less",  "LessOrEqual", "Log",
             "Mod",   "NonZero",         "OneHot",  "Range",          "Reciprocal", "Round", "Shrink",      "Sign",
             "Sqrt",  "ThresholdedRelu", "TopK",    "Unique"});
}

}  // namespace

bool passes_last_bits_on(const Node& node) {
  if (node.as<Unary>() != nullptr || node.as<Binary>() != nullptr || node.op->traits().is_view) return true;
  return is_one_of(node, {"Cast",         "Clip",           "Compress", "Concat",          "DepthToSpace", "Expand",
                          "Gather",       "GatherElements", "GatherND", "GlobalMaxPool",   "MaxPool",      "Pad",
                          "ReduceMax",    "ReduceMin",      "Resize",   "ScatterElements", "ScatterND",    "Slice",
                          "SpaceToDepth", "Split",          "Tile",     "Transpose",       "Where"});
}

std::unordered_set<const Edge*> rounding_sensitive_values(const Graph& graph) {
  std::unordered_set<const Edge*> sensitive;
  const std::vector<Node*> order = graph.nodes();
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const Node& node = **next;
    const auto is_sensitive = [&sensitive](const Edge* output) { return sensitive.contains(output); };
    const bool inherits = std::ranges::any_of(node.outputs(), is_sensitive) && passes_last_bits_on(node);
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr && is_floating(node.input(i)->fact.type) && (inherits || jumps_with(node, i)))
        sensitive.insert(node.input(i));
    }
  }
  return sensitive;
}

bool is_round(float weight) {
  // Seven significant bits: one fewer than weights that were trained in bfloat16 have.
  const uint32_t bits = std::bit_cast<uint32_t>(weight);
  const float size = std::abs(weight);
  return (bits & 0x1FFFF) == 0 || (size >= 1 && size == std::rint(size));
}

bool may_sum_exactly(const Edge& weights) {
  if (!weights.is_constant() || weights.fact.type != DataType::Float32) return true;
  const int64_t size = weights.fact.constant->size();
  int64_t round = 0;
  weights.fact.constant->read_in_place([&](const std::byte* elements) {
    for (int64_t i = 0; i < size && 4 * (i - round) <= size; ++i) {
      float weight = 0;
      std::memcpy(&weight, elements + i * sizeof(float), sizeof(float));
      round += is_round(weight) ? 1 : 0;
    }
  });
  return 4 * round >= 3 * size;
}

bool is_positive_power_of_two(float factor) {
  int exponent = 0;
  return std::isnormal(factor) && std::frexp(factor, &exponent) == 0.5F;
}

}  // namespace turnout
