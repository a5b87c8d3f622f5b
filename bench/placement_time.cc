// Times placement on graphs of growing size: claims, pins, memory, islands, groups, the report and the warnings.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "config/availability.h"
#include "config/provider_list.h"
#include "ops/inference.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "ops/nn/normalization.h"
#include "placement/messages.h"
#include "placement/partitions.h"
#include "placement/placement.h"
#include "placement/report.h"

namespace turnout {
namespace {

struct Sample {
  Graph graph;
  std::vector<Origin> origins;
};

/// Residual blocks that all read one mask. Each has a node that the GPU lacks, one that is pinned, and an island
/// between.
Sample make_sample(size_t nodes) {
  Sample sample;
  Graph& graph = sample.graph;
  const auto add = [&](const char* op_type, OperatorPtr op, std::vector<Edge*> inputs) {
    const std::string name = fmt::format("/layer.{}/{}", sample.origins.size(), op_type);
    Node* node = graph.add_node(op_type, std::move(op), std::move(inputs), {graph.add_edge(name)});
    node->origin = static_cast<int>(sample.origins.size());
    sample.origins.push_back({name, op_type});
    return node->output();
  };
  const auto dense = [&](Edge* x) {
    return add("MatMul", std::make_shared<MatMul>(), {x, graph.add_constant(Tensor(DataType::Float32, {8, 8}))});
  };
  const auto sum = [&](Edge* a, Edge* b) { return add("Add", std::make_shared<Binary>(BinaryKind::Add), {a, b}); };
  const auto relu = [&](Edge* x) { return add("Relu", std::make_shared<Unary>(UnaryKind::Relu), {x}); };
  Edge* x = graph.add_input("x", Fact::of(DataType::Float32, Dims{Dim::fresh(), 8}));
  Edge* mask = graph.add_input("mask", x->fact);
  while (sample.origins.size() < nodes) {
    Edge* y = add("Softmax", std::make_shared<Softmax>(SoftmaxKind::Softmax, -1), {sum(dense(x), mask)});
    y = add("Hardmax", std::make_shared<Softmax>(SoftmaxKind::Hardmax, -1), {relu(y)});
    x = relu(sum(dense(relu(dense(y))), x));
  }
  graph.add_output(x);
  infer_graph(graph, OnInvalidNode::Throw);
  return sample;
}

/// Claims need no device, so this works on a machine without one.
std::vector<Candidate> gpu_then_cpu() {
  const ProviderEntry& entry = find_provider("opencl");
  constexpr int64_t kMemory = int64_t{1} << 34;
  const std::string name(entry.full_name);
  return {{.choice = {name},
           .label = name,
           .provider = entry.create({.memory_limit = kMemory}),
           .is_accelerator = true,
           .memory_limit = kMemory},
          resolve_providers({{"cpu"}}, {}).front()};
}

void report() {
  constexpr size_t kRounds = 7;
  const std::vector<Candidate> candidates = gpu_then_cpu();
  const std::vector<Pin> pins = {{"op:Softmax", "cpu"}, {"/layer.1?/*", "cpu"}};
  fmt::print("\nPlacement on opencl,cpu, median of {}\n{:>8} {:>8} {:>10} {:>10}\n", kRounds, "nodes", "groups", "ms",
             "us a node");
  for (const size_t nodes : {1'000, 10'000, 100'000}) {
    const Sample sample = make_sample(nodes);
    std::vector<double> times;
    size_t groups = 0;
    while (times.size() < kRounds) {
      const auto start = std::chrono::steady_clock::now();
      const Assignment assignment = place(sample.graph, sample.origins, candidates, pins);
      groups = form_partitions(sample.graph, assignment).size();
      make_report(assignment, sample.origins);
      fallback_warnings(assignment, sample.origins);
      times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(times);
    const double median = times[kRounds / 2];
    fmt::print("{:>8} {:>8} {:>10.1f} {:>10.2f}\n", nodes, groups, median, 1000 * median / static_cast<double>(nodes));
  }
}

}  // namespace
}  // namespace turnout

int main() {
  try {
    turnout::report();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
