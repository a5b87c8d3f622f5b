#include "onnx/node_order.h"

#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace turnout::proto {
namespace {

/// For each node, the nodes that compute its inputs or what its subgraphs capture.
std::vector<std::vector<size_t>> find_needs(Graph& graph) {
  constexpr size_t kGiven = SIZE_MAX;
  std::unordered_map<std::string_view, size_t> producers = {{"", kGiven}};
  producers.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  for (const Value& input : graph.inputs) producers.emplace(input.name, kGiven);
  for (const Initializer& initializer : graph.initializers) producers.emplace(initializer.name, kGiven);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) producers.emplace(output, i);
  }
  std::set<std::string_view> free_names;
  std::vector<std::vector<size_t>> needs(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto need = [&](const std::vector<std::string>& names) {
      for (const std::string& name : names) {
        const auto producer = producers.find(name);
        if (producer == producers.end()) {
          free_names.insert(name);
        } else if (producer->second != kGiven) {
          needs[i].push_back(producer->second);
        }
      }
    };
    need(graph.nodes[i].inputs);
    for (const Attribute& attribute : graph.nodes[i].attributes) {
      if (attribute.graph != nullptr) need(attribute.graph->free_names);
    }
  }
  for (const Value& output : graph.outputs) {
    if (!producers.contains(output.name)) free_names.insert(output.name);
  }
  graph.free_names.assign(free_names.begin(), free_names.end());
  return needs;
}

}  // namespace

void order_nodes(Graph& graph) {
  enum class State { Unseen, Waiting, Placed };
  std::vector<std::vector<size_t>> needs = find_needs(graph);
  std::vector<State> states(needs.size(), State::Unseen);
  std::vector<Node> ordered;
  ordered.reserve(needs.size());
  // A stack of its own, since a chain of nodes may be longer than the call stack is deep.
  std::vector<size_t> path;
  const auto visit = [&](size_t index) {
    const Node& node = graph.nodes[index];
    require(states[index] != State::Waiting, ErrorCode::InvalidGraph,
            "The graph has a cycle: the {} node '{}' depends on its own result", node.op_type, node.name);
    if (states[index] != State::Unseen) return;
    states[index] = State::Waiting;
    path.push_back(index);
  };
  for (size_t start = 0; start < needs.size(); ++start) {
    for (visit(start); !path.empty();) {
      const size_t current = path.back();
      if (needs[current].empty()) {
        states[current] = State::Placed;
        ordered.push_back(std::move(graph.nodes[current]));
        path.pop_back();
      } else {
        visit(needs[current].back());
        needs[current].pop_back();
      }
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace turnout::proto
