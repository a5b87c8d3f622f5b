#pragma once

#include <deque>

#include "ops/portable_graph.h"
#include "turnout/provider.h"

namespace turnout::plugin {

/// Why the C ABI cannot carry the node; empty if it can.
std::string obstacle_to(const Node& node);

TurnoutTensor view_of(const Tensor& tensor);

/// A graph in the structs of the C ABI.
class CGraph {
 public:
  enum class Constants { All, Small };

  CGraph(PortableGraph graph, Constants constants);
  CGraph(const CGraph&) = delete;
  CGraph& operator=(const CGraph&) = delete;

  const TurnoutGraph& get() const { return view_; }

 private:
  TurnoutAttribute attribute_of(const std::string& name, const PlainAttribute& attribute);

  PortableGraph graph_;
  std::deque<Tensor> loaded_;
  std::deque<TurnoutTensor> tensors_;
  std::deque<std::vector<const char*>> strings_;
  std::deque<std::vector<TurnoutAttribute>> attributes_;
  std::vector<TurnoutValue> values_;
  std::vector<TurnoutNode> nodes_;
  TurnoutGraph view_ = {};
};

}  // namespace turnout::plugin
