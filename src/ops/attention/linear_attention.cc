#include "ops/attention/linear_attention.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/attention/attention_steps.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// One head's state, of `depth` rows and `width` columns.
struct HeadState {
  /// A `step` of 0 gives every row the same rate.
  void decay(const float* log_rates, int64_t step) const {
    for (int64_t i = 0; i < depth; ++i) {
      const float rate = std::exp(log_rates[i * step]);
      for (int64_t j = 0; j < width; ++j) values[i * width + j] *= rate;
    }
  }

  void read(const float* key, float* result) const {
    std::fill_n(result, width, 0.0F);
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j < width; ++j) result[j] += key[i] * values[i * width + j];
    }
  }

  void write(const float* key, const float* update) const {
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j < width; ++j) values[i * width + j] += key[i] * update[j];
    }
  }

  float* values;
  int64_t depth;
  int64_t width;
};

Dim size_of_head(const Dim& hidden, int64_t heads) {
  require(!hidden.is_constant() || (hidden.value() > 0 && hidden.value() % heads == 0), ErrorCode::InvalidArgument,
          "a hidden size of {} cannot be split into {} heads", hidden.value(), heads);
  return floor_div(hidden, heads);
}

/// The short convolution in front of a linear attention. Inputs: x, weights, optional bias and past samples.
struct CausalConvWithState final : FunctionOp {
  enum class Activation { None, Silu, Swish };

  explicit CausalConvWithState(NodeReader& node)
      : dilation(node.integer("dilation", 1)),
        activation(node.choice<Activation>("activation", {"none", "silu", "swish"})) {
    require(dilation > 0, ErrorCode::InvalidGraph, "the dilation must be positive, but is {}", dilation);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    Edge* x = g.input(0);
    require(GraphBuilder::rank_of(x) == 3 && GraphBuilder::rank_of(g.input(1)) == 3 && known_size(g.input(1), 2) > 0,
            ErrorCode::InvalidArgument, "expected [batch, channels, length] and weights of [channels, 1, kernel]");
    const int64_t channels = known_size(g.input(1), 0);
    const int64_t history = checked_multiply(known_size(g.input(1), 2) - 1, dilation);
    Edge* past = g.input(3);
    Edge* padded = past != nullptr ? g.concat({past, x}, 2) : g.op("Pad", {x, g.integers({0, 0, history, 0, 0, 0})});
    if (past != nullptr)
      require_equal(GraphBuilder::shape_of(past)[2], history, "the state's length and the kernel's reach");
    // Conv needs at least one window, so an input that may be empty gets a spare one.
    const int64_t spare = provably_differ(GraphBuilder::shape_of(x)[2], 0) ? 0 : 1;
    Edge* y = g.op("Conv", {padded, g.input(1), g.input(2)},
                   {{"group", channels},
                    {"dilations", GraphBuilder::Integers{history != 0 ? dilation : 1}},
                    {"pads", GraphBuilder::Integers{0, spare}}});
    if (activation != Activation::None) y = g.op("Swish", {y});
    return {spare != 0 ? g.slice(y, 2, 0, -1) : y, g.slice(padded, 2, history != 0 ? -history : INT64_MAX)};
  }

  int64_t dilation;
  Activation activation;
};

constexpr OperatorRow kLinearAttentionOperators[] = {
    {"CausalConvWithState", 27, {2, 4}, 2, make<CausalConvWithState>},
    {"LinearAttention", 27, {3, 6}, {2, 3}, make<LinearAttention>},
};

}  // namespace

OperatorTable linear_attention_operators() { return kLinearAttentionOperators; }

LinearAttention::LinearAttention(NodeReader& node)
    : query_heads(node.integer("q_num_heads")),
      key_heads(node.integer("kv_num_heads")),
      state_heads(node.integer("v_num_heads", 0)),
      scale(node.real("scale", 0.0F)) {
  require(query_heads > 0 && key_heads > 0 && query_heads % key_heads == 0, ErrorCode::InvalidGraph,
          "{} heads of keys cannot serve {} heads of queries", key_heads, query_heads);
  require(state_heads == 0 || (state_heads > 0 && query_heads == key_heads && state_heads % key_heads == 0),
          ErrorCode::InvalidGraph, "v_num_heads must be a multiple of kv_num_heads, which must equal q_num_heads");
  if (state_heads == 0) state_heads = key_heads;
  output_heads = std::max(query_heads, state_heads);
  const auto rule = node.choice<Rule>("update_rule", {"gated_delta", "linear", "gated", "delta"});
  require(node.has_input(Decay) == (rule == Rule::Gated || rule == Rule::GatedDelta), ErrorCode::InvalidGraph,
          "decay must be given with the gated rules, and only with them");
  require(node.has_input(Beta) == (rule == Rule::Delta || rule == Rule::GatedDelta), ErrorCode::InvalidGraph,
          "beta must be given with the delta rules, and only with them");
}

float LinearAttention::output_factor(int64_t depth) const {
  return scale != 0 ? scale : static_cast<float>(1 / std::sqrt(static_cast<double>(depth)));
}

void LinearAttention::infer(Inference& node) const {
  for (const size_t i : {1, 2}) node.set_type(i, node.type(node.has_input(Past) ? Past : Query));
  for (size_t i = 0; i < node.input_count(); ++i) require_type(node, i, Types::Floating);
  require_same_types(node, Query, Value);
  const Dims query = node.shape_of_rank(Query, 3);
  const Dim depth = size_of_head(query[2], query_heads);
  const Dim width = size_of_head(node.shape_of_rank(Value, 3)[2], state_heads);
  require_shape(node, Key, {query[0], query[1], depth * key_heads});
  require_shape(node, Value, {query[0], query[1], width * state_heads});
  require_shape(node, Past, {query[0], state_heads, depth, width});
  const auto require_either = [&](Input input, const Dim& one, const Dim& other) {
    if (!node.has_input(input)) return;
    const Dim size = node.shape_of_rank(input, 3)[2];
    require_shape(node, input, {query[0], query[1], provably_differ(size, one) ? other : size});
  };
  require_either(Decay, state_heads, depth * state_heads);
  require_either(Beta, 1, state_heads);
  node.set_shape(0, {query[0], query[1], width * output_heads});
  node.set_shape(1, {query[0], state_heads, depth, width});
  node.set_shape(2, {query[0], query[1], state_heads, depth, width});
}

void LinearAttention::evaluate(const Operands& operands) const {
  std::vector<Tensor> inputs(Beta + 1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const Tensor* input = operands.optional_input(i)) inputs[i] = converted<float>(*input);
  }
  Tensor result = workspace<float>(operands.output(0));
  Tensor states = workspace<float>(operands.output(1));
  Tensor history = operands.optional_output(2) != nullptr ? workspace<float>(operands.output(2)) : Tensor();
  operands.optional_input(Past) != nullptr ? copy_elements(inputs[Past], states) : fill(states, nullptr);
  const int64_t length = result.shape()[1];
  const int64_t depth = states.shape()[2];
  const int64_t width = states.shape()[3];
  const float factor = output_factor(depth);
  const int64_t readers = output_heads / state_heads;
  std::vector<float> update(width);
  for (int64_t index = 0; index < states.shape()[0] * state_heads; ++index) {
    const int64_t head = index % state_heads;
    const HeadState state = {states.data<float>() + index * depth * width, depth, width};
    for (int64_t token = index / state_heads * length, end = token + length; token < end; ++token) {
      const auto row = [&](Input input) { return inputs[input].data<float>() + token * inputs[input].shape()[2]; };
      if (operands.optional_input(Decay) != nullptr) {
        const int64_t rates = inputs[Decay].shape()[2] / state_heads;
        state.decay(row(Decay) + head * rates, rates > 1 ? 1 : 0);
      }
      const float* key = row(Key) + head / (state_heads / key_heads) * depth;
      const float* value = row(Value) + head * width;
      if (operands.optional_input(Beta) != nullptr) {
        const float rate = row(Beta)[head % inputs[Beta].shape()[2]];
        state.read(key, update.data());
        for (int64_t j = 0; j < width; ++j) update[j] = rate * (value[j] - update[j]);
        value = update.data();
      }
      state.write(key, value);
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        float* y = result.data<float>() + (token * output_heads + reader) * width;
        state.read(row(Query) + reader / (output_heads / query_heads) * depth, y);
        for (int64_t j = 0; j < width; ++j) y[j] *= factor;
      }
      if (history.size() != 0)
        std::copy_n(state.values, depth * width, history.data<float>() + (token * state_heads + head) * depth * width);
    }
  }
  store(result, operands.output(0));
  store(states, operands.output(1));
  if (history.size() != 0) store(history, operands.output(2));
}

}  // namespace turnout
