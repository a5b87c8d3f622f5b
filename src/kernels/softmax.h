#pragma once

#include <cstdint>

#include "kernels/elementwise.h"

namespace turnout {

/// One step of a softmax whose rows arrive in tiles. It turns `scale * scores + mask` into exponentials, in place, less
/// the largest score that the row has had so far. Dividing by `sums` is left until the last tile is done.
struct SoftmaxTile {
  /// Rows are `stride` apart, and padded to whole vectors.
  float* scores;
  int64_t stride;
  int64_t rows;
  int64_t columns;
  float scale;
  /// Optional.
  ElementSource mask;
  /// One for each row, padded to whole vectors. They start at minus infinity and at 0.
  float* maxima;
  float* sums;
  /// Set to the factor by which what earlier tiles gave for each row must shrink. Padded likewise.
  float* corrections;
};

}  // namespace turnout
