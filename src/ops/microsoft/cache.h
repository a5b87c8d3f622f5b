#pragma once

#include "ops/graph_builder.h"
#include "ops/node_reader.h"

// The cache of GroupQueryAttention, in which each row of the batch has its new entries at a place of its own.
namespace turnout {

/// Positions count from the start of the sequence. Each of these is [batch, 1].
struct CacheStep {
  /// The position of the past's first entry, or null for 0.
  Edge* oldest;
  /// The position of the first new entry, and how many of the new entries count.
  Edge* start;
  Edge* count;
};

/// The entries at `positions`, [slots] or [batch, slots], from `past`, which may be null, and `fresh`. Later ones are
/// zeros.
Edge* cache_entries(GraphBuilder& g, Edge* past, Edge* fresh, const CacheStep& step, Edge* positions);

/// The position of the first entry of a sliding cache after `length` tokens. When it is full, it drops all that lies
/// outside the window at once.
Edge* oldest_resident(GraphBuilder& g, Edge* length, Edge* capacity, int64_t window);

/// How keys or values are stored: as they are, or divided by a scale, in 8 bits or two to a byte.
class CacheFormat {
 public:
  CacheFormat(const NodeReader& node, std::string_view attribute, size_t scale_input);

  /// What the cache holds, if no past says so.
  DataType stored_type(DataType real) const;
  bool can_hold(DataType stored, DataType real) const;
  /// Both are for [batch, heads, length, depth].
  Edge* encode(GraphBuilder& g, Edge* x, const Edge* past) const;
  Edge* decode(GraphBuilder& g, Edge* stored, const Edge* like) const;

 private:
  enum class Scaling { None, PerTensor, PerChannel };

  Edge* scale(GraphBuilder& g, const Edge* like) const;

  Scaling scaling_;
  int64_t bits_;
  size_t scale_input_;
};

}  // namespace turnout
