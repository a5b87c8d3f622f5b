#include "support/builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ops/registry.h"

namespace turnout::testing {

int64_t Builder::between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

bool Builder::chance(double probability) { return static_cast<double>(between(0, 9999)) < probability * 10000; }

int64_t Builder::size(int64_t high, bool may_be_empty) {
  if (may_be_empty && chance(0.02)) return 0;
  if (chance(0.1)) return 1;
  if (high >= 16 && chance(0.4)) return std::min(high, 8 * between(1, high / 8) + between(-1, 1));
  return between(1, high);
}

Shape Builder::shape(size_t rank, int64_t elements) {
  Shape sizes(rank);
  size_t left = rank;
  for (const int64_t axis : permutation(rank)) {
    const double share = std::pow(static_cast<double>(elements), std::min(1.0, 1.5 / static_cast<double>(left--)));
    sizes[axis] = size(std::max<int64_t>(1, static_cast<int64_t>(share)));
    elements /= std::max<int64_t>(1, sizes[axis]);
  }
  return sizes;
}

Ints Builder::permutation(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (auto last = static_cast<int64_t>(rank) - 1; last > 0; --last) std::swap(order[last], order[between(0, last)]);
  return order;
}

Tensor Builder::floats(const Shape& shape, float spread) {
  Tensor tensor(DataType::Float32, shape);
  for (float& value : tensor.values<float>()) value = spread * (static_cast<float>(random_() >> 40) * 0x1p-23F - 1);
  return tensor;
}

Edge* Builder::input(Tensor values) {
  Dims dims = to_dims(values.shape());
  if (chance(0.5) && !dims.empty()) dims.front() = Dim::fresh();
  if (chance(0.2) && dims.size() > 2) dims[2] = Dim::fresh();
  Edge* edge = declare(values.type(), std::move(dims));
  inputs.emplace_back(std::move(values));
  return edge;
}

Edge* Builder::input(const Shape& shape, float spread) {
  Tensor values = floats(shape, spread);
  if (values.size() != 0 && chance(0.15)) values.data<float>()[between(0, values.size() - 1)] = std::nanf("");
  return input(std::move(values));
}

Edge* Builder::declare(DataType type, Dims shape) {
  return graph.add_input(fmt::format("input{}", graph.inputs().size()), Fact::of(type, std::move(shape)));
}

Edge* Builder::parameter(const Shape& shape) {
  if (chance(0.8)) return weight(shape);
  inputs.emplace_back(floats(shape));
  return declare(DataType::Float32, to_dims(shape));
}

Edge* Builder::op(const std::string& op_type, std::vector<Edge*> inputs, const std::vector<Setting>& settings) {
  return ops(1, op_type, std::move(inputs), settings).front();
}

std::vector<Edge*> Builder::ops(size_t outputs, const std::string& op_type, std::vector<Edge*> inputs,
                                const std::vector<Setting>& settings) {
  const size_t dot = op_type.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : op_type.substr(0, dot);
  const OperatorRow* row =
      find_operator(op_type.substr(dot + 1), domain.empty() ? opset : newest_opset(domain), domain);
  require(row != nullptr, ErrorCode::NotImplemented, "there is no operator {}", op_type);
  Attributes attributes;
  for (const Setting& setting : settings) {
    std::visit([&](const auto& value) { attributes.emplace(setting.first, value); }, setting.second);
  }
  const std::string name = fmt::format("{}_{}", op_type, graph.nodes().size());
  std::vector<Edge*> results;
  while (results.size() < outputs) results.push_back(graph.add_edge(fmt::format("{}:{}", name, results.size())));
  Node* node = graph.add_node(op_type, nullptr, std::move(inputs), results);
  node->name = name;
  NodeReader reader(graph, *node, opset, std::move(attributes));
  node->op = read_operator(*row, reader);
  return results;
}

std::vector<std::string> op_types(const Graph& graph) {
  std::vector<std::string> types;
  for (const Node* node : graph.nodes()) types.push_back(node->op_type);
  return types;
}

}  // namespace turnout::testing
