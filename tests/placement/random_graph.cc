#include "placement/random_graph.h"

#include <fmt/core.h>

#include "ops/registry.h"

namespace turnout::testing {
namespace {

// Every value is [rows, kWidth], and within a few units of zero.
constexpr int64_t kWidth = 4;

Edge* any_of(Builder& b, const std::vector<Edge*>& values) {
  return b.chance(0.6) ? values.back() : values[b.between(0, std::ssize(values) - 1)];
}

void extend(Builder& b, std::vector<Edge*>& values, int size, int depth);

Edge* declare_value(Builder& b) { return b.declare(DataType::Float32, {Dim::fresh(), kWidth}); }

RegionAttribute as_region(Builder& body, size_t own_inputs) {
  RegionSignature signature = {std::vector<ValueInfo>(own_inputs), std::vector<ValueInfo>(body.graph.outputs().size())};
  return {std::make_unique<Graph>(std::move(body.graph)), std::move(signature)};
}

Node& add_owner(Builder& b, const char* op_type, std::vector<Edge*> inputs, size_t outputs, Attributes regions,
                const std::vector<Edge*>& captures) {
  std::vector<Edge*> results;
  while (results.size() < outputs) results.push_back(b.graph.add_edge(op_type));
  Node& node = *b.graph.add_node(op_type, nullptr, std::move(inputs), results);
  NodeReader reader(b.graph, node, b.opset, std::move(regions));
  node.op = read_operator(*find_operator(op_type, b.opset), reader);
  for (Edge* capture : captures) b.graph.set_input(node, node.inputs().size(), capture);
  node.capture_count = captures.size();
  return node;
}

/// Computed from data, but so far from the threshold that no rounding decides it.
Edge* condition(Builder& b, Edge* x) {
  return b.op("Greater", {b.op("ReduceMax", {x}, {{"keepdims", 0}}), b.scalar(b.chance(0.5) ? -100 : 100)});
}

Edge* add_if(Builder& b, const std::vector<Edge*>& values, int depth) {
  Attributes branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    Builder body(b.between(0, 1 << 30));
    std::vector<Edge*> inner = {declare_value(body), declare_value(body)};
    extend(body, inner, static_cast<int>(b.between(0, 4)), depth - 1);
    body.output(any_of(body, inner));
    branches.emplace(name, as_region(body, 0));
  }
  return add_owner(b, "If", {condition(b, any_of(b, values))}, 1, std::move(branches),
                   {any_of(b, values), any_of(b, values)})
      .output();
}

Edge* add_loop(Builder& b, const std::vector<Edge*>& values, int depth) {
  const int64_t trips = b.between(0, 3);
  Builder body(b.between(0, 1 << 30));
  body.declare(DataType::Int64, {});
  Edge* goes_on = body.declare(DataType::Bool, {});
  std::vector<Edge*> inner = {declare_value(body), declare_value(body)};
  extend(body, inner, static_cast<int>(b.between(0, 4)), depth - 1);
  body.output(b.chance(0.5) ? goes_on : condition(body, inner.back()));
  body.output(inner.back());
  if (trips != 0) body.output(any_of(body, inner));
  Attributes region;
  region.emplace("body", as_region(body, 3));
  const Node& loop = add_owner(b, "Loop", {b.constant(make_scalar(trips)), nullptr, any_of(b, values)},
                               trips != 0 ? 2 : 1, std::move(region), {any_of(b, values)});
  if (trips == 0) return loop.output();
  return b.op("Max", {loop.output(), b.op("ReduceMax", {loop.output(1), b.ints({0})}, {{"keepdims", 0}})});
}

Edge* add_step(Builder& b, const std::vector<Edge*>& values, int depth) {
  Edge* x = any_of(b, values);
  switch (b.between(0, depth > 0 ? 11 : 9)) {
    case 0:
    case 1:
      return b.op("Tanh", {x});
    case 2:
    case 3:
      return b.op("Max", {x, any_of(b, values)});
    case 4:
      return b.op("Softmax", {x});
    case 5:
    case 6:
    case 7:
      return b.op("MatMul", {x, b.constant(b.floats({kWidth, kWidth}, 0.25F))});
    case 8:
      return b.op("Reshape", {b.op("Tanh", {b.op("Reshape", {x, b.ints({-1})})}), b.op("Shape", {any_of(b, values)})});
    case 9: {
      // Always kWidth, but only the data tells.
      Edge* width = b.op("Where", {condition(b, x), b.ints({kWidth}), b.ints({kWidth})});
      return b.op("Reshape", {x, b.op("Concat", {b.ints({-1}), width}, {{"axis", 0}})});
    }
    case 10:
      return add_if(b, values, depth);
    default:
      return add_loop(b, values, depth);
  }
}

void extend(Builder& b, std::vector<Edge*>& values, int size, int depth) {
  for (int step = 0; step < size; ++step) values.push_back(add_step(b, values, depth));
}

void number(const Graph& graph, int parent, std::vector<Origin>& origins) {
  for (Node* node : graph.nodes()) {
    node->origin = static_cast<int>(origins.size());
    node->name = fmt::format("n{}", node->origin);
    origins.push_back({node->name, node->op_type, parent});
    for (const auto& region : node->regions) number(*region, node->origin, origins);
  }
}

}  // namespace

void build_random_graph(Builder& b, int size, int depth) {
  const int64_t rows = b.between(1, 5);
  std::vector<Edge*> values;
  for (int input = 0; input < 2; ++input) {
    b.inputs.emplace_back(b.floats({rows, kWidth}));
    values.push_back(declare_value(b));
  }
  extend(b, values, size, depth);
  b.output(values.back());
  for (Edge* value : values) {
    if (b.chance(value->is_used() ? 0.05 : 0.7)) b.output(value);
  }
}

std::vector<Origin> number_nodes(const Graph& graph) {
  std::vector<Origin> origins;
  number(graph, -1, origins);
  return origins;
}

}  // namespace turnout::testing
