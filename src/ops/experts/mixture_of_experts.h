#pragma once

#include <span>

#include "ops/operator.h"

namespace turnout {

class NodeReader;

/// onnxruntime's MoE and QMoE. A router picks a few experts for each token. Each expert is a feed-forward network, and
/// their results are summed with the router's weights.
struct MixtureOfExperts final : Operator {
  enum Input : size_t { kX, kLogits, kRouterWeights = 14, kNoInput = SIZE_MAX };
  enum class Activation { Relu, Gelu, Silu, Identity, SwiGlu };
  /// Where the linear half of a gated activation is: in fc3, in the odd columns of fc1, or in its second half.
  enum class Gating { None, Separate, Interleaved, Concatenated };

  /// Where the node has the inputs of one layer. Its weights are [experts, columns, depth].
  struct Layer {
    size_t weights;
    size_t bias;
    size_t scales = kNoInput;
    size_t zero_points = kNoInput;
    /// 0 for reals.
    int bits = 0;
  };
  enum LayerIndex : size_t { kFc1, kFc2, kFc3 };

  struct LayerShape {
    int64_t columns;
    int64_t depth;
  };

  struct Route {
    /// An expert without a positive weight is not run.
    bool counts() const { return !(weight <= 0); }

    int64_t expert;
    float weight;
  };

  MixtureOfExperts(NodeReader& node, bool is_quantized);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  size_t layer_count() const { return gating == Gating::Separate ? 3 : 2; }
  /// `fc2` is the shape of that layer's weights.
  LayerShape layer_shape(size_t layer, int64_t hidden_size, const Shape& fc2) const;
  /// How many scales each column has.
  int64_t blocks(int64_t depth) const;
  /// `packed` has the zero points of all experts, or is null.
  int zero_point(size_t layer, LayerShape shape, const Tensor* packed, int64_t expert, int64_t column,
                 int64_t block) const;
  /// Writes one token's `top_k` routes. `given_weights` is its row of router_weights, or null.
  void route(std::span<const float> logits, const float* given_weights, Route* routes) const;

  Layer layers[3];
  Activation activation;
  Gating gating = Gating::None;
  int64_t top_k;
  /// 0 if a whole column has one scale.
  int64_t block_size = 0;
  /// Of SwiGLU.
  float alpha;
  float beta;
  float limit;
  bool normalizes;
  /// The model allows the activations to be rounded to 8 bits, block by block.
  bool may_round_x = false;

 private:
  void read_quantization(const NodeReader& node);
  void require_layer(const Inference& node, size_t layer, const Dim& experts, LayerShape shape) const;
  float activate(float gate, float linear) const;
};

}  // namespace turnout
