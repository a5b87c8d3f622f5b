#include "graph/graph.h"

#include <algorithm>
#include <new>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/blame.h"
#include "base/error.h"

namespace turnout {
namespace {

void erase_one(std::vector<Node*>& users, const Node* node) {
  // From the back, because passes mostly drop the use that was added last.
  *std::find(users.rbegin(), users.rend(), node) = users.back();
  users.pop_back();
}

}  // namespace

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
  outputs_.push_back(edge);
  ++edge->output_uses_;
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
  for (Edge* input : node.inputs_) {
    if (input != nullptr) input->users_.push_back(&node);
  }
  for (Edge* output : node.outputs_) {
    if (output == nullptr) continue;
    if (Node* former = output->producer_)
      std::replace(former->outputs_.begin(), former->outputs_.end(), output, add_edge());
    output->producer_ = &node;
  }
  return &node;
}

void Graph::set_input(Node& node, size_t index, Edge* edge) {
  if (index >= node.inputs_.size()) node.inputs_.resize(index + 1, nullptr);
  if (node.inputs_[index] != nullptr) erase_one(node.inputs_[index]->users_, &node);
  node.inputs_[index] = edge;
  if (edge != nullptr) edge->users_.push_back(&node);
}

void Graph::truncate_inputs(Node& node, size_t count) {
  for (; node.inputs_.size() > count; node.inputs_.pop_back()) set_input(node, node.inputs_.size() - 1, nullptr);
}

void Graph::replace_uses(Edge* old_edge, Edge* new_edge) {
  if (old_edge == new_edge) return;
  for (Node* user : std::exchange(old_edge->users_, {})) {
    *std::find(user->inputs_.begin(), user->inputs_.end(), old_edge) = new_edge;
    new_edge->users_.push_back(user);
  }
  if (!old_edge->is_graph_output()) return;
  std::replace(outputs_.begin(), outputs_.end(), old_edge, new_edge);
  new_edge->output_uses_ += std::exchange(old_edge->output_uses_, 0);
}

void Graph::make_constant(Edge* edge, ConstantPtr constant) {
  if (Node* producer = std::exchange(edge->producer_, nullptr)) {
    Edge* stand_in = add_edge(edge->name, edge->fact);
    stand_in->producer_ = producer;
    std::replace(producer->outputs_.begin(), producer->outputs_.end(), edge, stand_in);
  } else {
    std::erase(inputs_, edge);
  }
  edge->fact = Fact::of(std::move(constant));
}

void Graph::remove_capture(Node& node, size_t capture) {
  const auto from_end = static_cast<std::ptrdiff_t>(node.capture_count - capture);
  for (const auto& region : node.regions) region->inputs_.erase(region->inputs_.end() - from_end);
  set_input(node, node.inputs_.size() - from_end, nullptr);
  node.inputs_.erase(node.inputs_.end() - from_end);
  --node.capture_count;
}

void Graph::remove_node(Node& node) {
  for (Edge* input : std::exchange(node.inputs_, {})) {
    if (input == nullptr) continue;
    erase_one(input->users_, &node);
    if (!input->is_used()) input->fact.constant = nullptr;
  }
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
