// onnxruntime's SparseAttention, as a GroupQueryAttention whose bias hides the blocks that a layout leaves out.
#include "base/error.h"
#include "ops/attention/attention_steps.h"
#include "ops/attention/fused.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct SparseAttention final : FunctionOp {
  enum Input : size_t { Query, Key, Value, PastKey, PastValue, RowStarts, Columns, TotalLength, KeyLengths, Cos, Sin };

  explicit SparseAttention(NodeReader& node)
      : heads(node.integer("num_heads")),
        block_size(node.integer("sparse_block_size")),
        settings{{"num_heads", heads},
                 {"kv_num_heads", node.integer("kv_num_heads")},
                 {"scale", node.real("scale", 0)},
                 {"do_rotary", node.integer("do_rotary", 0)},
                 {"rotary_interleaved", node.integer("rotary_interleaved", 0)}} {
    require(block_size > 0, ErrorCode::InvalidGraph, "sparse_block_size must be positive, but is {}", block_size);
    for (size_t index = PastKey; index <= KeyLengths; ++index)
      require(node.has_input(index), ErrorCode::InvalidGraph, "input {} is required, but is left out", index);
  }

  Traits traits() const override { return {.shape_inputs = 1U << TotalLength}; }

  std::optional<size_t> updated_input(size_t output) const override {
    return output != 0 ? std::optional(PastKey + output - 1) : std::nullopt;
  }

  bool has_fused_form(const Node& node) const override {
    const DataType type = node.input(Query)->fact.type;
    for (const Input index : {Key, Value, PastKey, PastValue, Cos, Sin}) {
      if (node.input(index) != nullptr && node.input(index)->fact.type != type) return false;
    }
    return is_float_or_half(type);
  }

  /// [layouts, batch, queries, blocks + 1], for the rows of the layouts that `rows`, [batch, queries], names. A causal
  /// row has at most `blocks` entries. The last column takes what is none of them.
  static Edge* bias_by_block(GraphBuilder& g, Edge* rows, Edge* blocks) {
    // Finite, so that a query in the padding gives no NaN; and within the range of a half.
    constexpr float kHidden = -60000;
    Edge* starts = g.cast(g.input(RowStarts), DataType::Int64);
    const auto bound = [&](Edge* at) { return g.unsqueeze(g.op("Gather", {starts, at}, {{"axis", 1}}), {3}); };
    Edge* entries = g.op("Add", {bound(rows), g.count_to(blocks)});
    Edge* is_entry = g.op("Less", {entries, bound(g.op("Add", {rows, g.integer(1)}))});
    Edge* flat = g.reshape(g.op("Where", {is_entry, entries, g.integer(0)}), {0, -1});
    Edge* columns = g.cast(g.op("GatherElements", {g.input(Columns), flat}, {{"axis", 1}}), DataType::Int64);
    columns = g.op("Min", {g.reshape_to(columns, {g.op("Shape", {entries})}), blocks});
    columns = g.op("Where", {is_entry, columns, blocks});
    Edge* shape = g.concat({g.op("Shape", {entries}, {{"end", 3}}), g.op("Add", {blocks, g.integer(1)})}, 0);
    return g.op("ScatterElements",
                {g.op("Expand", {g.real_like(kHidden, g.input(Query)), shape}), columns,
                 g.op("Expand", {g.real_like(0, g.input(Query)), g.op("Shape", {entries})})},
                {{"axis", 3}});
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    require(GraphBuilder::rank_of(g.input(RowStarts)) == 2 && GraphBuilder::rank_of(g.input(Columns)) == 2,
            ErrorCode::InvalidArgument, "block_row_indices and block_col_indices must have a row for each layout");
    const int64_t layouts = known_size(g.input(RowStarts), 0);
    require(layouts > 0 && heads % layouts == 0, ErrorCode::InvalidArgument, "{} heads cannot share {} layouts", heads,
            layouts);
    const auto block_of = [&](Edge* position) { return g.op("Div", {position, g.integer(block_size)}); };
    Edge* total = g.reshape(g.cast(g.input(TotalLength), DataType::Int64), {1});
    Edge* length = g.size_of(g.input(Query), 1);
    Edge* keys = g.reshape(g.cast(g.input(KeyLengths), DataType::Int64), {-1, 1});
    // A prompt that is shorter than the batch's longest is padded at its end.
    Edge* positions = g.op("Add", {g.op("Max", {g.op("Sub", {keys, length}), g.integer(0)}), g.count_to(length)});
    Edge* blocks = block_of(g.op("Add", {total, g.integer(block_size - 1)}));
    Edge* bias = g.transpose(bias_by_block(g, block_of(positions), blocks), {1, 0, 2, 3});
    if (layouts > 1) bias = g.op("Tile", {bias, g.integers({1, heads / layouts, 1, 1})});
    bias = g.op("Gather", {bias, block_of(g.count_to(total))}, {{"axis", 3}});
    Edge* last = g.op("Sub", {g.input(KeyLengths), g.cast(g.integer(1), g.input(KeyLengths)->fact.type)});
    return g.ops(3, "com.microsoft.GroupQueryAttention",
                 {g.input(Query), g.input(Key), g.input(Value), g.input(PastKey), g.input(PastValue), last,
                  g.input(TotalLength), g.input(Cos), g.input(Sin), nullptr, bias},
                 settings);
  }

  int64_t heads;
  int64_t block_size;
  PlainAttributes settings;
};

constexpr OperatorRow kSparseAttentionOperators[] = {
    in_domain(kMicrosoftDomain, {"SparseAttention", 1, {1, 11}, {1, 3}, make<SparseAttention>}),
};

}  // namespace

OperatorTable microsoft_sparse_attention_operators() { return kSparseAttentionOperators; }

}  // namespace turnout
