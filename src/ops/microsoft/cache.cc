#include "ops/microsoft/cache.h"

#include "base/error.h"
#include "ops/attention/attention_steps.h"

namespace turnout {

Edge* cache_entries(GraphBuilder& g, Edge* past, Edge* fresh, const CacheStep& step, Edge* positions) {
  const int64_t heads = known_size(fresh, 1);
  const int64_t depth = known_size(fresh, 3);
  Edge* old_count = past != nullptr ? g.size_of(past, 2) : g.integers({0});
  Edge* count = g.op("Add", {old_count, g.size_of(fresh, 2)});
  Edge* zeros =
      g.op("Expand", {g.real_like(0, fresh), g.concat({g.size_of(fresh, 0), g.integers({heads, 1, depth})}, 0)});
  Edge* pool = g.concat(past != nullptr ? std::vector{past, fresh, zeros} : std::vector{fresh, zeros}, 2);

  Edge* among_old = step.oldest != nullptr ? g.op("Sub", {positions, step.oldest}) : positions;
  Edge* among_new = g.op("Sub", {positions, step.start});
  Edge* new_or_zero =
      g.op("Where", {g.op("Less", {among_new, step.count}), g.op("Add", {among_new, old_count}), count});
  Edge* source = g.op("Where", {g.op("Less", {positions, step.start}), among_old, new_or_zero});
  Edge* head = g.reshape(g.count_to(g.op("Mul", {g.size_of(fresh, 0), g.integers({heads})})), {-1, heads, 1});
  Edge* row = g.op("Add", {g.op("Mul", {head, g.op("Add", {count, g.integer(1)})}), g.unsqueeze(source, {1})});
  return g.op("Gather", {g.reshape(pool, {-1, depth}), row});
}

Edge* oldest_resident(GraphBuilder& g, Edge* length, Edge* capacity, int64_t window) {
  Edge* slack = g.op("Sub", {capacity, g.integer(window)});
  Edge* dropped_at_once = g.op("Add", {checked_below(g, slack, capacity), g.integer(1)});
  Edge* excess = g.op("Max", {g.op("Sub", {length, capacity}), g.integer(0)});
  return g.op("Mul", {g.op("Div", {g.op("Add", {excess, slack}), dropped_at_once}), dropped_at_once});
}

CacheFormat::CacheFormat(const NodeReader& node, std::string_view attribute, size_t scale_input)
    : scaling_(node.choice<Scaling>(attribute, {"NONE", "PER_TENSOR", "PER_CHANNEL"})),
      bits_(node.integer("kv_cache_bit_width", 8)),
      scale_input_(scale_input) {
  if (scaling_ == Scaling::None) return;
  require(node.has_input(scale_input), ErrorCode::InvalidGraph, "{} needs a scale as input {}", attribute, scale_input);
  require(bits_ == 4 || bits_ == 8, ErrorCode::InvalidGraph, "kv_cache_bit_width must be 4 or 8, but is {}", bits_);
}

DataType CacheFormat::stored_type(DataType real) const {
  return scaling_ == Scaling::None ? real : bits_ == 4 ? DataType::UInt8 : DataType::Int8;
}

bool CacheFormat::can_hold(DataType stored, DataType real) const {
  return stored == stored_type(real) || (stored == DataType::Float8E4M3FN && stored_type(real) == DataType::Int8);
}

Edge* CacheFormat::scale(GraphBuilder& g, const Edge* like) const {
  Edge* given = g.cast(g.input(scale_input_), DataType::Float32);
  if (scaling_ == Scaling::PerTensor) return g.reshape(given, {});
  return g.reshape(given, {known_size(like, 1), 1, known_size(like, 3)});
}

Edge* CacheFormat::encode(GraphBuilder& g, Edge* x, const Edge* past) const {
  if (scaling_ == Scaling::None) return x;
  Edge* levels = g.op("Div", {g.cast(x, DataType::Float32), scale(g, x)});
  if (bits_ == 8 && past != nullptr && past->fact.type == DataType::Float8E4M3FN)
    return g.cast(levels, past->fact.type);
  const float half_range = bits_ == 4 ? 8 : 128;
  levels = g.op("Clip", {g.op("Round", {levels}), g.real(-half_range), g.real(half_range - 1)});
  if (bits_ == 8) return g.cast(levels, DataType::Int8);
  require(known_size(x, 3) % 2 == 0, ErrorCode::InvalidArgument, "a cache of 4 bits needs heads of an even size");
  // Offset by 8, with the first of a pair in the low bits.
  levels = g.op("Add", {levels, g.real(half_range)});
  Edge* high = g.op("Mul", {g.slice(levels, 3, 1, INT64_MAX, 2), g.real(16)});
  return g.cast(g.op("Add", {g.slice(levels, 3, 0, INT64_MAX, 2), high}), DataType::UInt8);
}

Edge* CacheFormat::decode(GraphBuilder& g, Edge* stored, const Edge* like) const {
  if (scaling_ == Scaling::None) return stored;
  Edge* levels = g.cast(stored, DataType::Float32);
  if (bits_ == 4) {
    Edge* bytes = g.unsqueeze(levels, {4});
    Edge* high = g.op("Floor", {g.op("Mul", {bytes, g.real(1.0F / 16)})});
    Edge* pairs = g.concat({g.op("Sub", {bytes, g.op("Mul", {high, g.real(16)})}), high}, 4);
    levels = g.op("Sub", {g.reshape(pairs, {0, 0, 0, known_size(like, 3)}), g.real(8)});
  }
  return g.cast(g.op("Mul", {levels, scale(g, like)}), like->fact.type);
}

}  // namespace turnout
