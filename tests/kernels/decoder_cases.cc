#include "kernels/decoder_cases.h"

#include <cmath>

namespace turnout::testing {
namespace {

/// Mostly one token, or a few. A prompt takes another kernel.
int64_t token_count(Builder& b) { return b.one_of<int64_t>({1, 1, 2, 3, b.between(4, 70)}); }

/// Past the border of a tile of keys, and now and then of a thread's chunk.
int64_t past_length(Builder& b) { return b.chance(0.15) ? b.between(250, 700) : b.size(140); }

/// Finite floats, whose sizes are all declared.
Edge* fixed_input(Builder& b, const Shape& shape) {
  b.inputs.emplace_back(b.floats(shape));
  return b.declare(DataType::Float32, to_dims(shape));
}

void grouped_attention(Builder& b) {
  const int64_t batch = b.size(2, false);
  const int64_t groups = b.between(1, 3);
  const int64_t heads = groups * b.between(1, 7);
  const int64_t size = b.size(80, false);
  const int64_t value_size = b.chance(0.7) ? size : b.size(80, false);
  const int64_t tokens = token_count(b);
  const int64_t held = b.chance(0.7) ? past_length(b) : 0;
  const auto finite = [&b](const Shape& shape) { return b.input(b.floats(shape)); };
  const std::vector<Edge*> inputs = {
      b.input({batch, heads, tokens, size}),
      finite({batch, groups, tokens, size}),
      finite({batch, groups, tokens, value_size}),
      b.chance(0.4) ? finite({b.one_of({int64_t{1}, batch}), b.one_of({int64_t{1}, heads}), tokens, held + tokens})
                    : nullptr,
      held != 0 ? finite({batch, groups, held, size}) : nullptr,
      held != 0 ? finite({batch, groups, held, value_size}) : nullptr};
  std::vector<Setting> settings = {{"is_causal", b.between(0, 1)}};
  if (b.chance(0.2)) settings.emplace_back("softcap", 0.7F);
  for (Edge* output : b.ops(held != 0 ? 3 : 1, "Attention", inputs, settings)) b.output(output);
}

/// With the heads side by side in each token's row, and a buffer that is longer than what it holds.
void packed_attention(Builder& b) {
  const int64_t batch = b.size(2, false);
  const int64_t groups = b.between(1, 3);
  const int64_t heads = groups * b.between(1, 4);
  const int64_t size = b.size(40, false);
  const int64_t tokens = token_count(b);
  const int64_t held = tokens + past_length(b);
  const int64_t capacity = held + b.size(20);
  const auto fixed = [&b](const Shape& shape) {
    b.inputs.emplace_back(b.floats(shape));
    return b.declare(DataType::Float32, {Dim::fresh(), Dim::fresh(), shape[2]});
  };
  b.output(b.op("Attention",
                {fixed({batch, tokens, heads * size}), fixed({batch, capacity, groups * size}),
                 fixed({batch, capacity, groups * size}), b.chance(0.4) ? b.weight({tokens, held}) : nullptr, nullptr,
                 nullptr, b.input(make_vector(Ints(batch, held)))},
                {{"q_num_heads", heads}, {"kv_num_heads", groups}, {"is_causal", b.between(0, 1)}}));
}

/// As PyTorch spells grouped attention, where MatMul and Add broadcast what has a size of one.
void repeated_heads(Builder& b) {
  const int64_t groups = b.between(1, 3);
  const int64_t repeats = b.between(2, 4);
  const int64_t size = b.size(20, false);
  const int64_t tokens = token_count(b);
  const int64_t keys = 1 + past_length(b);
  const auto or_one = [&b](int64_t full) { return b.chance(0.3) ? 1 : full; };
  const auto repeated = [&] {
    const int64_t batch = or_one(2);
    Edge* x = b.op("Unsqueeze", {fixed_input(b, {batch, groups, keys, size}), b.ints({2})});
    x = b.op("Expand", {x, b.ints({batch, groups, repeats, keys, size})});
    return b.op("Reshape", {x, b.ints({batch, groups * repeats, keys, size})});
  };
  Edge* query = fixed_input(b, {or_one(2), groups * repeats, or_one(tokens), size});
  Edge* scores = b.op("MatMul", {query, b.op("Transpose", {repeated()}, {{"perm", Ints{0, 1, 3, 2}}})});
  scores = b.op("Add", {scores, fixed_input(b, {or_one(2), or_one(groups * repeats), or_one(tokens), or_one(keys)})});
  b.output(b.op("MatMul", {b.op("Softmax", {scores}), repeated()}));
}

void cached_attention(Builder& b) {
  const int64_t batch = b.size(2, false);
  const int64_t groups = b.between(1, 3);
  const int64_t heads = groups * b.between(1, 7);
  const int64_t size = 2 * b.size(40, false);
  const int64_t tokens = token_count(b);
  const int64_t total = past_length(b) + tokens;
  // A buffer with room, or a past that grows.
  const int64_t capacity = b.chance(0.6) ? total + b.size(20) : total - tokens;
  std::vector<int32_t> last(batch, static_cast<int32_t>(total - 1));
  if (tokens == 1) last.back() = static_cast<int32_t>(b.between(0, total - 1));
  const bool is_packed = b.chance(0.3);
  const bool rotates = b.chance(0.6);
  const Shape table = {total, b.chance(0.7) ? size / 2 : b.between(1, size / 2)};
  const std::vector<Edge*> inputs = {fixed_input(b, {batch, tokens, (heads + (is_packed ? 2 * groups : 0)) * size}),
                                     is_packed ? nullptr : fixed_input(b, {batch, tokens, groups * size}),
                                     is_packed ? nullptr : fixed_input(b, {batch, tokens, groups * size}),
                                     fixed_input(b, {batch, groups, capacity, size}),
                                     fixed_input(b, {batch, groups, capacity, size}),
                                     b.input(make_vector(last)),
                                     b.constant(make_scalar(static_cast<int32_t>(total))),
                                     rotates ? b.weight(table) : nullptr,
                                     rotates ? b.weight(table) : nullptr,
                                     nullptr,
                                     b.chance(0.2) ? fixed_input(b, {batch, heads, tokens, total}) : nullptr,
                                     b.chance(0.3) ? b.weight({heads}) : nullptr};
  std::vector<Setting> settings = {{"num_heads", heads},
                                   {"kv_num_heads", groups},
                                   {"do_rotary", int64_t{rotates}},
                                   {"rotary_interleaved", b.between(0, 1)},
                                   {"local_window_size", b.chance(0.3) ? b.between(1, total) : -1}};
  if (b.chance(0.2)) settings.emplace_back("softcap", 0.7F);
  // The expansion leaves other values than the kernel behind the last token.
  const std::vector<Edge*> results = b.ops(3, "com.microsoft.GroupQueryAttention", inputs, settings);
  b.output(results[0]);
  for (Edge* present : {results[1], results[2]})
    b.output(b.op("Slice", {present, b.ints({0}), b.ints({last.back() + 1}), b.ints({2})}));
}

void rotary_embedding(Builder& b) {
  const int64_t pairs = b.size(40, false);
  const Shape x = {b.size(2), b.size(4, false), b.size(9), 2 * (pairs + (b.chance(0.3) ? b.between(1, 9) : 0))};
  const Shape table = {x[0], x[2], pairs};
  b.output(b.op("RotaryEmbedding", {b.input(x), b.parameter(table), b.parameter(table)},
                {{"interleaved", b.between(0, 1)}, {"rotary_embedding_dim", 2 * pairs}}));
}

void rms_normalization(Builder& b) {
  const Shape shape = {b.size(2), b.size(20), b.size(300, false)};
  Edge* x = b.input(shape);
  Edge* scale = b.parameter({shape[2]});
  if (b.chance(0.5)) return b.output(b.op("RMSNormalization", {x, scale}));
  const std::vector<Edge*> results =
      b.ops(4, "com.microsoft.SkipSimplifiedLayerNormalization", {x, b.input(shape), scale});
  b.output(results[0]);
  b.output(results[3]);
  b.magnitude = 2;
}

/// Weights large enough to stay narrow, behind the Cast that a converter writes.
void half_weights(Builder& b) {
  const int64_t depth = b.one_of<int64_t>({b.between(200, 300), b.between(760, 800)});
  const int64_t columns = (1 << 16) / depth + b.between(1, 70);
  Edge* narrow = b.op("Cast", {b.weight({depth, columns})}, {{"to", b.one_of({10, 16})}});
  Edge* y = b.op("MatMul", {b.input({b.one_of({1, 1, 2, 3, 4, 29}), depth}), b.op("Cast", {narrow}, {{"to", 1}})});
  b.output(add_epilogue(b, y, shape_of(b, y), 1));
  b.magnitude = 1 + std::sqrt(static_cast<double>(depth));
}

/// One table serves as the embedding and, transposed, as the output layer.
void tied_embedding(Builder& b) {
  const int64_t depth = b.between(30, 70);
  const int64_t words = (1 << 16) / depth + b.between(1, 70);
  Edge* narrow = b.op("Cast", {b.weight({words, depth})}, {{"to", b.one_of({10, 16})}});
  const auto widened = [&b](Edge* x) { return b.op("Cast", {x}, {{"to", 1}}); };
  Edge* table = widened(narrow);
  Ints ids(b.size(9, false));
  for (int64_t& id : ids) id = b.between(-words, words - 1);
  Edge* matrix = b.chance(0.5) ? b.op("Transpose", {table}) : widened(b.op("Transpose", {narrow}));
  b.output(b.op("MatMul", {b.op("Gather", {table, b.input(make_vector(ids))}), matrix}));
  if (b.chance(0.2)) b.output(b.op("ReduceMax", {matrix}));
  b.magnitude = static_cast<double>(depth);
}

void gated_mlp(Builder& b) {
  const int64_t depth = b.size(40, false);
  const Shape weights = {depth, b.size(150, false)};
  Edge* x = b.input({b.size(20), depth});
  Edge* gate = b.op("MatMul", {x, b.weight(weights)});
  Edge* up = b.op("MatMul", {x, b.weight(weights)});
  Edge* active = b.chance(0.7) ? b.op("Mul", {gate, b.op("Sigmoid", {gate})}) : b.op("Gelu", {gate});
  b.output(b.chance(0.5) ? b.op("Mul", {active, up}) : b.op("Mul", {up, active}));
  if (b.chance(0.2)) b.output(b.chance(0.5) ? gate : up);
  b.magnitude = 1 + static_cast<double>(depth);
}

}  // namespace

std::vector<KernelCase> decoder_cases() {
  return {{"GroupedAttention", "grouped attention", grouped_attention, 60},
          {"PackedAttention", "grouped attention", packed_attention, 30},
          {"RepeatedHeads", "grouped attention", repeated_heads, 40},
          {"CachedAttention", "cached attention", cached_attention, 60},
          {"RotaryEmbedding", "rotary embedding", rotary_embedding, 40},
          {"RmsNormalization", "RMS normalization", rms_normalization, 30},
          {"HalfWeights", "half dense", half_weights, 15},
          {"TiedEmbedding", "half dense", tied_embedding, 20},
          {"GatedMlp", "dense", gated_mlp, 40}};
}

}  // namespace turnout::testing
