#include "ops/microsoft/cache.h"

#include "base/error.h"
#include "ops/attention_steps.h"

namespace turnout {

Edge* cache_entries(Recipe& r, Edge* past, Edge* fresh, const CacheStep& step, Edge* positions) {
  const int64_t heads = known_size(fresh, 1);
  const int64_t depth = known_size(fresh, 3);
  Edge* old_count = past != nullptr ? r.size_of(past, 2) : r.integers({0});
  Edge* count = r.op("Add", {old_count, r.size_of(fresh, 2)});
  Edge* zeros =
      r.op("Expand", {r.real_like(0, fresh), r.concat({r.size_of(fresh, 0), r.integers({heads, 1, depth})}, 0)});
  Edge* pool = r.concat(past != nullptr ? std::vector{past, fresh, zeros} : std::vector{fresh, zeros}, 2);

  Edge* among_old = step.oldest != nullptr ? r.op("Sub", {positions, step.oldest}) : positions;
  Edge* among_new = r.op("Sub", {positions, step.start});
  Edge* new_or_zero =
      r.op("Where", {r.op("Less", {among_new, step.count}), r.op("Add", {among_new, old_count}), count});
  Edge* source = r.op("Where", {r.op("Less", {positions, step.start}), among_old, new_or_zero});
  Edge* head = r.reshape(r.count_to(r.op("Mul", {r.size_of(fresh, 0), r.integers({heads})})), {-1, heads, 1});
  Edge* row = r.op("Add", {r.op("Mul", {head, r.op("Add", {count, r.integer(1)})}), r.unsqueeze(source, {1})});
  return r.op("Gather", {r.reshape(pool, {-1, depth}), row});
}

Edge* oldest_resident(Recipe& r, Edge* length, Edge* capacity, int64_t window) {
  Edge* slack = r.op("Sub", {capacity, r.integer(window)});
  Edge* dropped_at_once = r.op("Add", {checked_below(r, slack, capacity), r.integer(1)});
  Edge* excess = r.op("Max", {r.op("Sub", {length, capacity}), r.integer(0)});
  return r.op("Mul", {r.op("Div", {r.op("Add", {excess, slack}), dropped_at_once}), dropped_at_once});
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

Edge* CacheFormat::scale(Recipe& r, const Edge* like) const {
  Edge* given = r.cast(r.input(scale_input_), DataType::Float32);
  if (scaling_ == Scaling::PerTensor) return r.reshape(given, {});
  return r.reshape(given, {known_size(like, 1), 1, known_size(like, 3)});
}

Edge* CacheFormat::encode(Recipe& r, Edge* x, const Edge* past) const {
  if (scaling_ == Scaling::None) return x;
  Edge* levels = r.op("Div", {r.cast(x, DataType::Float32), scale(r, x)});
  if (bits_ == 8 && past != nullptr && past->fact.type == DataType::Float8E4M3FN)
    return r.cast(levels, past->fact.type);
  const float half_range = bits_ == 4 ? 8 : 128;
  levels = r.op("Clip", {r.op("Round", {levels}), r.real(-half_range), r.real(half_range - 1)});
  if (bits_ == 8) return r.cast(levels, DataType::Int8);
  require(known_size(x, 3) % 2 == 0, ErrorCode::InvalidArgument, "a cache of 4 bits needs heads of an even size");
  // Offset by 8, with the first of a pair in the low bits.
  levels = r.op("Add", {levels, r.real(half_range)});
  Edge* high = r.op("Mul", {r.slice(levels, 3, 1, INT64_MAX, 2), r.real(16)});
  return r.cast(r.op("Add", {r.slice(levels, 3, 0, INT64_MAX, 2), high}), DataType::UInt8);
}

Edge* CacheFormat::decode(Recipe& r, Edge* stored, const Edge* like) const {
  if (scaling_ == Scaling::None) return stored;
  Edge* levels = r.cast(stored, DataType::Float32);
  if (bits_ == 4) {
    Edge* bytes = r.unsqueeze(levels, {4});
    Edge* high = r.op("Floor", {r.op("Mul", {bytes, r.real(1.0F / 16)})});
    Edge* pairs = r.concat({r.op("Sub", {bytes, r.op("Mul", {high, r.real(16)})}), high}, 4);
    levels = r.op("Sub", {r.reshape(pairs, {0, 0, 0, known_size(like, 3)}), r.real(8)});
  }
  return r.cast(r.op("Mul", {levels, scale(r, like)}), like->fact.type);
}

}  // namespace turnout
