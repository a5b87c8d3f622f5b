#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/math/elementwise.h"

namespace turnout {

/// The node that computes the edge, if its operator is a T.
template <typename T>
Node* produced_by(const Edge* edge) {
  return edge != nullptr && edge->producer() != nullptr && edge->producer()->as<T>() != nullptr ? edge->producer()
                                                                                                : nullptr;
}

/// These take null, and give it back unless the node is of that kind. A binary node must have two inputs.
Node* if_unary(Node* node, UnaryKind kind);
Node* if_binary(Node* node, BinaryKind kind);

/// The other input of a binary node.
Edge* other_input(const Node& node, const Edge* input);

/// The value of a float or half constant with one element, provided that broadcasting it against `partner` adds no
/// axis.
std::optional<float> scalar_beside(const Edge* constant, const Edge* partner);

/// True for a constant that an exporter wrote for `exact`.
bool is_close(double value, double exact);

struct Scaled {
  Edge* input;
  double factor;
};

/// Sees `edge` as another times a finite constant, if it is a Mul or a Div by one.
std::optional<Scaled> as_scaled(const Edge* edge);

/// The first of the axes that a Reduce or a Softmax works on, counted from the end, if they run to the last one.
std::optional<int64_t> trailing_axes(const Node& node);

/// Adds a node with one new output in front of `before`, and infers that output.
Edge* insert_node(Graph& graph, Node& before, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs);

/// Puts a new node in the place of `old_node`, under its name and with its outputs, whose facts stay.
Node* replace_node(Graph& graph, Node& old_node, std::string op_type, OperatorPtr op, std::vector<Edge*> inputs);

/// Calls `rewrite` on each node that is still in the graph when its turn comes, then removes what is dead.
void rewrite_nodes(Graph& graph, FunctionRef<void(Node&)> rewrite);

}  // namespace turnout
