#include "placement/estimates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "ops/operator.h"

namespace turnout {
namespace {

constexpr double kElementsOfUnknownRank = 1024;

double elements(const Fact& fact) {
  if (!fact.shape) return kElementsOfUnknownRank;
  double count = 1;
  for (const Dim& size : *fact.shape)
    count *= size.is_constant() ? static_cast<double>(size.value()) : std::max(1.0, size.estimate());
  return count;
}

double elements(const Edge* edge) { return edge != nullptr ? elements(edge->fact) : 0; }

/// The size of an axis, which counts from the end if it is negative.
double size_of(const Edge* edge, int axis) {
  if (!edge->fact.shape || edge->fact.shape->empty()) return 1;
  const Dims& shape = *edge->fact.shape;
  return std::max(1.0, shape[axis < 0 ? shape.size() + axis : axis].estimate());
}

double multiply_adds(const Node& node) {
  const Edge* x = node.input(0);
  const Edge* weights = node.input(1);
  if (node.op_type == "MatMul") return elements(node.output()) * size_of(x, -1);
  if (node.op_type == "Gemm") return elements(x) * size_of(node.output(), -1);
  if (node.op_type == "Conv") return elements(node.output()) * elements(weights) / size_of(weights, 0);
  if (node.op_type == "ConvTranspose") return elements(x) * elements(weights) / size_of(weights, 0);
  if (node.op_type == "Einsum")
    return std::sqrt(elements(x) * std::max(1.0, elements(weights)) * elements(node.output()));
  return elements(x) / size_of(x, -1) * (elements(weights) + elements(node.input(2)));
}

}  // namespace

bool is_heavy(const Node& node) {
  static constexpr std::array<std::string_view, 8> kHeavy = {"MatMul", "Gemm", "Conv", "ConvTranspose",
                                                             "Einsum", "LSTM", "GRU",  "RNN"};
  return std::ranges::find(kHeavy, node.op_type) != kHeavy.end();
}

double estimate_work(const Node& node) {
  if (is_heavy(node)) return 2 * multiply_adds(node);
  if (node.op->traits().is_view || !node.regions.empty()) return 0;
  double work = elements(node.output());
  // A constant input may be a table of which little is read.
  if (node.input(0) != nullptr && !node.input(0)->is_constant()) work = std::max(work, elements(node.input(0)));
  return work;
}

int64_t estimate_bytes(const Fact& fact) {
  // Capped so that sums over a graph cannot overflow.
  return static_cast<int64_t>(std::min(elements(fact) * static_cast<double>(element_size(fact.type)), 0x1p42));
}

}  // namespace turnout
