#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace turnout {

/// A few rows of queries against a tile of one head's cache, whose keys or values are read where they lie.
struct CacheTile {
  /// `count` rows of `size` floats.
  const float* entries;
  int64_t count;
  int64_t size;
  /// `rows` rows of `size` floats: the queries, or the weighted sums of the values.
  float* vectors;
  int64_t rows;
  /// A row of `count` for each query, padded to whole vectors.
  float* scores;
  int64_t score_stride;
  /// What the caller reads next. One token's attention waits for memory, so this is fetched meanwhile.
  std::span<const std::byte> next;
};

/// Turns the pairs (x[i], x[pairs + i]), or if they are interleaved (x[2i], x[2i + 1]). `y` may be `x`.
struct Rotation {
  const float* x;
  float* y;
  const float* cos;
  const float* sin;
  int64_t pairs;
  bool is_interleaved;
  /// How far on in the tables the angles of the pairs' second members are.
  int64_t second_angles = 0;
};

}  // namespace turnout
