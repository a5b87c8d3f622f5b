// onnxruntime's operators that ONNX has under the same name, or nearly so.
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/attention/linear_attention.h"
#include "ops/graph_builder.h"
#include "ops/quantized/forwarded_attributes.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// The standard operator, with the same inputs and outputs.
struct Forerunner final : FunctionOp {
  Forerunner(std::string op_type, PlainAttributes attributes)
      : op_type(std::move(op_type)), attributes(std::move(attributes)) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    std::vector<Edge*> inputs(g.node().inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = g.input(i);
    return g.ops(g.node().outputs().size(), op_type, std::move(inputs), attributes);
  }

  std::string op_type;
  PlainAttributes attributes;
};

OperatorPtr forerunner_of(std::string op_type, PlainAttributes attributes = {}) {
  return std::make_shared<const Forerunner>(std::move(op_type), std::move(attributes));
}

std::string text_or(const NodeReader& node, std::string_view name, std::string_view fallback) {
  return node.has(name) ? node.text(name) : std::string(fallback);
}

OperatorPtr make_early_gather_nd(NodeReader& /*node*/) { return forerunner_of("GatherND"); }

OperatorPtr make_early_trilu(NodeReader& node) { return forerunner_of("Trilu", {{"upper", node.integer("upper", 1)}}); }

OperatorPtr make_early_grid_sample(NodeReader& node) {
  const std::string mode = text_or(node, "mode", "bilinear");
  return forerunner_of("GridSample", {{"mode", mode.substr(mode.starts_with("bi") ? 2 : 0)},
                                      {"padding_mode", text_or(node, "padding_mode", "zeros")},
                                      {"align_corners", node.integer("align_corners", 0)}});
}

void refuse_settings(const NodeReader& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names)
    require(!node.flag(name), ErrorCode::NotImplemented, "{} is not supported", name);
}

/// Its kv_num_heads counts the states. Queries may have more heads or fewer, and keys have as many as their size says.
struct EarlyLinearAttention final : FunctionOp {
  using enum LinearAttention::Input;

  explicit EarlyLinearAttention(NodeReader& node)
      : query_heads(node.integer("q_num_heads")),
        state_heads(node.integer("kv_num_heads")),
        settings{{"scale", node.real("scale", 0)}, {"update_rule", text_or(node, "update_rule", "gated_delta")}} {
    refuse_settings(node, {"state_window"});
    require(query_heads > 0 && state_heads > 0 && (query_heads % state_heads == 0 || state_heads % query_heads == 0),
            ErrorCode::InvalidGraph,
            "one of q_num_heads and kv_num_heads must divide the other, but they are {} and {}", query_heads,
            state_heads);
  }

  void declare_types(Inference& node) const override {
    node.set_type(1, node.type(node.has_input(Past) ? Past : Query));
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    const int64_t depth = known_size(g.input(Query), -1) / query_heads;
    const int64_t key_heads = depth > 0 ? known_size(g.input(Key), -1) / depth : 0;
    require(key_heads > 0 && state_heads % key_heads == 0, ErrorCode::InvalidArgument,
            "{} heads of keys cannot serve {} states", key_heads, state_heads);
    const auto repeated = [&](Edge* x, int64_t heads, int64_t wanted) {
      if (heads == wanted) return x;
      Edge* copies = g.op("Expand", {g.reshape(x, {0, 0, heads, 1, depth}), g.integers({wanted / heads, 1})});
      return g.reshape(copies, {0, 0, checked_multiply(wanted, depth)});
    };
    // The standard operator lets several states share a query and a key, or several queries a state.
    const int64_t keys = key_heads == query_heads ? key_heads : state_heads;
    const int64_t queries = std::max(query_heads, keys);
    PlainAttributes attributes = settings;
    attributes.insert(
        {{"q_num_heads", queries}, {"kv_num_heads", keys}, {"v_num_heads", keys != state_heads ? state_heads : 0}});
    return g.ops(g.node().outputs().size(), "LinearAttention",
                 {repeated(g.input(Query), query_heads, queries), repeated(g.input(Key), key_heads, keys),
                  g.input(Value), g.input(Past), g.input(Decay), g.input(Beta)},
                 attributes);
  }

  int64_t query_heads;
  int64_t state_heads;
  PlainAttributes settings;
};

OperatorPtr make_early_causal_conv(NodeReader& node) {
  refuse_settings(node, {"state_window", "channels_last", "state_length", "input_channels", "input_channel_offset"});
  require(node.integer("ndim", 1) == 1 && node.integer("state_channels_last", -1) != 1, ErrorCode::NotImplemented,
          "only one spatial axis, after the channels, is supported");
  return forerunner_of("CausalConvWithState", {{"dilation", node.integer("dilation", 1)},
                                               {"activation", text_or(node, "activation", "none")}});
}

struct EarlyPad final : FunctionOp {
  explicit EarlyPad(NodeReader& node) : mode(text_or(node, "mode", "constant")) {}

  Traits traits() const override { return {.shape_inputs = 0b10}; }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Pad", {g.input(0), g.reshape(g.input(1), {-1}), g.input(2)}, {{"mode", mode}})};
  }

  std::string mode;
};

struct EarlyRange final : FunctionOp {
  Traits traits() const override { return {.shape_inputs = 0b111}; }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Range", {g.input(0), g.input(1), g.input(2) != nullptr ? g.input(2) : g.real_like(1, g.input(0))})};
  }
};

struct ExpandDims final : FunctionOp {
  Traits traits() const override { return {.shape_inputs = 0b10}; }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("Unsqueeze", {g.input(0), g.reshape(g.cast(g.input(1), DataType::Int64), {1})})};
  }
};

/// QLinearConv or MaxPool on bytes, perhaps with the channels last.
struct ByteWindow final : FunctionOp {
  ByteWindow(NodeReader& node, bool is_pool)
      : plain(is_pool ? "MaxPool" : "QLinearConv", window_attributes(node)),
        channels_last(is_pool || node.flag("channels_last")) {}

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    if (!channels_last) return plain.expand(g);
    require(GraphBuilder::rank_of(g.input(0)) >= 3, ErrorCode::InvalidArgument,
            "input 0 must have a rank of at least 3");
    GraphBuilder::Integers there(GraphBuilder::rank_of(g.input(0)));
    std::iota(there.begin(), there.end(), 0);
    GraphBuilder::Integers back = there;
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
    std::vector<Edge*> inputs = {g.transpose(g.input(0), there)};
    for (size_t i = 1; i < g.node().inputs().size(); ++i) inputs.push_back(g.input(i));
    return {g.transpose(g.op(plain.op_type, std::move(inputs), plain.attributes), back)};
  }

  Forerunner plain;
  bool channels_last;
};

struct MatMulInteger16 final : FunctionOp {
  void declare_types(Inference& node) const override { node.set_type(0, DataType::Int32); }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    return {g.op("MatMul", {g.cast(g.input(0), DataType::Int32), g.cast(g.input(1), DataType::Int32)})};
  }
};

constexpr OperatorRow kForerunnerOperators[] = {
    in_domain(kMicrosoftDomain, {"CausalConvWithState", 1, {2, 4}, 2, make_early_causal_conv}),
    in_domain(kMicrosoftDomain, {"ExpandDims", 1, 2, 1, make<ExpandDims>}),
    in_domain(kMicrosoftDomain, {"GatherND", 1, 2, 1, make_early_gather_nd}),
    in_domain(kMicrosoftDomain, {"GridSample", 1, 2, 1, make_early_grid_sample}),
    in_domain(kMicrosoftDomain, {"LinearAttention", 1, {3, 6}, 2, make<EarlyLinearAttention>}),
    in_domain(kMicrosoftDomain, {"MatMulInteger16", 1, 2, 1, make<MatMulInteger16>}),
    in_domain(kMicrosoftDomain, {"NhwcMaxPool", 1, 1, 1, make<ByteWindow, true>}),
    in_domain(kMicrosoftDomain, {"Pad", 1, {2, 3}, 1, make<EarlyPad>}),
    in_domain(kMicrosoftDomain, {"QLinearConv", 1, {8, 9}, 1, make<ByteWindow, false>}),
    in_domain(kMicrosoftDomain, {"Range", 1, {2, 3}, 1, make<EarlyRange>}),
    in_domain(kMicrosoftDomain, {"Trilu", 1, {1, 2}, 1, make_early_trilu}),
};

}  // namespace

OperatorTable microsoft_forerunner_operators() { return kForerunnerOperators; }

}  // namespace turnout
