#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace turnout {

/// The values that a node's regions take from around it. All its regions share the list.
class Captures {
 public:
  const std::vector<Edge*>& edges() const { return edges_; }
  /// Adds the edge if it is new.
  size_t position_of(Edge* edge);

 private:
  std::vector<Edge*> edges_;
  std::unordered_map<const Edge*, size_t> positions_;
};

/// The names of one graph, subgraph or inlined call.
class Scope {
 public:
  /// Sees no name but its own.
  explicit Scope(Graph& graph) : graph_(graph) {}
  /// A region, which captures what it does not define.
  Scope(Graph& region, Scope& outer, Captures& captures) : graph_(region), outer_(&outer), captures_(&captures) {}

  Graph& graph() const { return graph_; }

  /// Throws InvalidGraph if this scope has the name already. A null edge is an argument that a call leaves out.
  void define(const std::string& name, Edge* edge);
  /// Null for the empty name. Throws InvalidGraph if nothing defines it. A region's own inputs must all exist by now.
  Edge* find(const std::string& name);
  /// Gives the region an input for every capture so far, including those that only its siblings use.
  void add_capture_inputs();

 private:
  Graph& graph_;
  Scope* outer_ = nullptr;
  Captures* captures_ = nullptr;
  std::vector<Edge*> capture_inputs_;
  std::unordered_map<std::string, Edge*> edges_;
};

}  // namespace turnout
