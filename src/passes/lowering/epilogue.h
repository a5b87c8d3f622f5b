#pragma once

#include <limits>
#include <optional>

#include "base/function_ref.h"
#include "graph/graph.h"

// An epilogue is the work that a product does to its result while that is still in registers.

namespace turnout {

struct ClampBounds {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// The bounds of a Relu, or of a Clip whose bounds are constant.
std::optional<ClampBounds> as_clamp(const Node& node);

/// Walks from a product along the nodes that alone use its result, and takes those in that a provider can fuse.
class EpilogueMatcher {
 public:
  explicit EpilogueMatcher(Node& product) : product_(product), last_(&product) {}

  const Edge& result() const { return *last_->output(); }
  bool is_empty() const { return last_ == &product_; }

  /// Takes the next node in if `accepts` says so.
  bool take(FunctionRef<bool(Node& user)> accepts);
  /// Takes an Add in if `fits` accepts its other operand's shape beside the result's, and gives that operand.
  Edge* take_addend(FunctionRef<bool(const Dims& addend, const Dims& result)> fits);
  std::optional<ClampBounds> take_clamp();
  /// Puts one node, under the product's name, in the place of all that was taken in.
  void replace(Graph& graph, OperatorPtr fused, std::vector<Edge*> inputs);

 private:
  Node& product_;
  Node* last_;
};

/// Replaces a Gemm by `product`, which is its alpha * A * B, plus its beta * C in nodes that an epilogue can take in.
void lower_gemm(Graph& graph, Node& gemm, Edge* product);

/// The edge times a factor, in a new node in front of `before` unless the factor is 1.
Edge* insert_factor(Graph& graph, Node& before, Edge* edge, float factor);

}  // namespace turnout
