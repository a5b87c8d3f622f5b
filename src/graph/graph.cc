#include "graph/graph.h"

#include <algorithm>
#include <new>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/blame.h"
#include "base/error.h"

namespace turnout {

Node* Edge::sole_user() const {
  if (users_.empty() || is_graph_output()) return nullptr;
  const bool one_node = std::all_of(users_.begin(), users_.end(), [this](Node* user) { return user == users_[0]; });
  return one_node ? users_[0] : nullptr;
}

void Node::rethrow_named() const {
  const auto named = [this](ErrorCode code, const char* message) {
    const Edge* result = output();
    const std::string label = name.empty() && result != nullptr ? result->name : name;
    const char* relation = name.empty() ? "node that computes" : "node";
    return Error(code, fmt::format("{} {} '{}': {}", op_type, relation, label, message),
                 label.empty() ? op_type : label);
  };
  try {
    throw;
  } catch (const Fault&) {
    // It has left its provider, so this node is only one that calls that.
    throw;
  } catch (const ProviderError& error) {
    if (!error.node().empty()) throw;
    const Error described = named(error.code(), error.what());
    throw ProviderError(error.cause(), described.what(), described.node());
  } catch (const Error& error) {
    if (!error.node().empty()) throw;
    throw named(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    throw named(ErrorCode::Fail, "out of memory");
  } catch (const std::length_error&) {
    throw named(ErrorCode::Fail, "out of memory");
  }
}

Graph Graph::clone() const {
  Graph copy;
  for (const Edge* input : inputs_) copy.add_input(input->name, input->fact);
  for (Edge* output : copy.inline_graph(*this, copy.inputs_, nullptr)) copy.add_output(output);
  return copy;
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> order;
  order.reserve(nodes_.size());
  for (Node& node : nodes_) order.push_back(&node);
  return order;
}

std::vector<Node*> Graph::nodes_before(const Node& node, size_t count) {
  std::vector<Node*> order(count);
  auto position = node.position_;
  while (count != 0) order[--count] = &*--position;
  return order;
}

Edge* Graph::add_edge(std::string name, Fact fact) {
  Edge& edge = edges_.emplace_back();
  edge.name = std::move(name);
  edge.fact = std::move(fact);
  return &edge;
}

Edge* Graph::add_input(std::string name, Fact fact) {
  return inputs_.emplace_back(add_edge(std::move(name), std::move(fact)));
}

Edge* Graph::add_constant(Tensor tensor, std::string name) {
  return add_edge(std::move(name), Fact::of(std::make_shared<const Constant>(std::move(tensor))));
}

void Graph::add_output(Edge* edge) {
  edge->output_positions_.push_back(outputs_.size());
  outputs_.push_back(edge);
}

void Graph::add_use(Node& node, size_t index, Edge* edge) {
  node.inputs_[index] = edge;
  if (edge == nullptr) return;
  node.use_positions_[index] = edge->users_.size();
  edge->users_.push_back(&node);
  edge->user_inputs_.push_back(index);
}

void Graph::remove_use(Node& node, size_t index) {
  Edge* edge = std::exchange(node.inputs_[index], nullptr);
  if (edge == nullptr) return;
  // The last use fills the gap.
  const size_t position = node.use_positions_[index];
  Node* moved = edge->users_[position] = edge->users_.back();
  const size_t moved_input = edge->user_inputs_[position] = edge->user_inputs_.back();
  moved->use_positions_[moved_input] = position;
  edge->users_.pop_back();
  edge->user_inputs_.pop_back();
}

Node* Graph::add_node(std::string op_type, OperatorPtr op, std::vector<Edge*> inputs, std::vector<Edge*> outputs,
                      Node* before) {
  const auto position = nodes_.emplace(before != nullptr ? before->position_ : nodes_.end());
  Node& node = *position;
  node.position_ = position;
  node.op_type = std::move(op_type);
  node.op = std::move(op);
  node.inputs_ = std::move(inputs);
  node.outputs_ = std::move(outputs);
  node.use_positions_.resize(node.inputs_.size());
  for (size_t i = 0; i < node.inputs_.size(); ++i) add_use(node, i, node.inputs_[i]);
  for (size_t i = 0; i < node.outputs_.size(); ++i) {
    Edge* output = node.outputs_[i];
    if (output == nullptr) continue;
    if (Node* former = output->producer_) former->outputs_[output->producer_output_] = add_edge();
    output->producer_ = &node;
    output->producer_output_ = i;
  }
  return &node;
}

void Graph::set_input(Node& node, size_t index, Edge* edge) {
  if (index >= node.inputs_.size()) {
    node.inputs_.resize(index + 1, nullptr);
    node.use_positions_.resize(index + 1);
  }
  remove_use(node, index);
  add_use(node, index, edge);
}

void Graph::truncate_inputs(Node& node, size_t count) {
  for (; node.inputs_.size() > count; node.inputs_.pop_back()) set_input(node, node.inputs_.size() - 1, nullptr);
}

void Graph::replace_uses(Edge* old_edge, Edge* new_edge) {
  if (old_edge == new_edge) return;
  const std::vector<Node*> users = std::exchange(old_edge->users_, {});
  const std::vector<size_t> inputs = std::exchange(old_edge->user_inputs_, {});
  for (size_t i = 0; i < users.size(); ++i) add_use(*users[i], inputs[i], new_edge);
  for (const size_t position : std::exchange(old_edge->output_positions_, {})) {
    outputs_[position] = new_edge;
    new_edge->output_positions_.push_back(position);
  }
}

void Graph::make_constant(Edge* edge, ConstantPtr constant) {
  if (Node* producer = std::exchange(edge->producer_, nullptr)) {
    Edge* stand_in = add_edge(edge->name, edge->fact);
    stand_in->producer_ = producer;
    stand_in->producer_output_ = edge->producer_output_;
    producer->outputs_[edge->producer_output_] = stand_in;
  } else if (const auto input = std::find(inputs_.rbegin(), inputs_.rend(), edge); input != inputs_.rend()) {
    // From the back, where the defaults are: an old exporter makes one of every weight.
    inputs_.erase(std::prev(input.base()));
  }
  edge->fact = Fact::of(std::move(constant));
}

void Graph::remove_unused_captures(Node& node) {
  const size_t count = node.capture_count;
  const auto capture = [count](std::vector<Edge*>& inputs, size_t index) -> Edge*& {
    return inputs[inputs.size() - count + index];
  };
  const size_t first = node.inputs_.size() - count;
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto uses_it = [&](const auto& region) { return capture(region->inputs_, i)->is_used(); };
    if (std::ranges::none_of(node.regions, uses_it)) continue;
    for (const auto& region : node.regions) capture(region->inputs_, kept) = capture(region->inputs_, i);
    if (kept != i) set_input(node, first + kept, node.inputs_[first + i]);
    ++kept;
  }
  for (const auto& region : node.regions) region->inputs_.resize(region->inputs_.size() - count + kept);
  truncate_inputs(node, first + kept);
  node.capture_count = kept;
}

void Graph::remove_node(Node& node) {
  for (size_t i = 0; i < node.inputs_.size(); ++i) {
    Edge* input = node.inputs_[i];
    remove_use(node, i);
    if (input != nullptr && !input->is_used()) input->fact.constant = nullptr;
  }
  node.inputs_.clear();
  for (Edge* output : std::exchange(node.outputs_, {})) {
    if (output != nullptr) output->producer_ = nullptr;
  }
  node.regions.clear();
  node.removed_ = true;
  removed_nodes_.splice(removed_nodes_.end(), nodes_, node.position_);
}

void Graph::remove_dead() {
  const std::vector<Node*> order = nodes();
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    const std::vector<Edge*>& results = (*node)->outputs_;
    if (std::none_of(results.begin(), results.end(), [](Edge* edge) { return edge != nullptr && edge->is_used(); })) {
      remove_node(**node);
    }
  }
  for (Edge& edge : edges_) {
    if (!edge.is_used()) edge.fact.constant = nullptr;
  }
}

std::vector<Edge*> Graph::inline_graph(const Graph& body, std::span<Edge* const> arguments, Node* before) {
  std::unordered_map<const Edge*, Edge*> copies = {{nullptr, nullptr}};
  copies.reserve(body.edges_.size());
  for (size_t i = 0; i < arguments.size(); ++i) copies[body.inputs_[i]] = arguments[i];
  const auto copy_all = [&](const std::vector<Edge*>& edges) {
    std::vector<Edge*> result;
    for (const Edge* edge : edges) {
      const auto [entry, is_new] = copies.try_emplace(edge, nullptr);
      if (is_new) entry->second = add_edge(edge->name, edge->fact);
      result.push_back(entry->second);
    }
    return result;
  };
  for (const Node& node : body.nodes_) {
    Node* copy = add_node(node.op_type, node.op, copy_all(node.inputs_), copy_all(node.outputs_), before);
    copy->name = node.name;
    copy->spelling = node.spelling;
    copy->origin = node.origin;
    copy->is_shape_arithmetic = node.is_shape_arithmetic;
    copy->capture_count = node.capture_count;
    for (const auto& region : node.regions) copy->regions.push_back(std::make_unique<Graph>(region->clone()));
  }
  return copy_all(body.outputs_);
}

}  // namespace turnout
