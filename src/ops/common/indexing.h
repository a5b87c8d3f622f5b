#pragma once

#include <vector>

#include "ops/inference.h"

namespace turnout {

/// Checks the indices of GatherElements or ScatterElements, input 1, against the data. Returns their shape.
Dims check_element_indices(const Inference& node, int64_t axis);

/// For each index, the offset in `data` of the element at the index's own position, with the index along `axis`.
std::vector<int64_t> element_offsets(const Shape& data, const Tensor& indices, int64_t axis);

/// The shape of the slices that the index tuples of GatherND or ScatterND, input 1, pick from the data.
Dims picked_slices_shape(const Inference& node, size_t batch_rank);

struct Slices {
  std::vector<int64_t> offsets;
  int64_t length;
};

/// Where the slices lie that the tuples along the last axis of `indices` pick from `data`.
Slices picked_slices(const Shape& data, const Tensor& indices, size_t batch_rank);

}  // namespace turnout
