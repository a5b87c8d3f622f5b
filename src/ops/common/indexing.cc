#include "ops/common/indexing.h"

#include <utility>

#include "ops/common/checks.h"
#include "ops/common/copy.h"

namespace turnout {

Dims check_element_indices(const Inference& node, int64_t axis) {
  require_type(node, 1, Types::Index);
  const size_t rank = node.shape(node.input(0).shape ? 0 : 1).size();
  const Dims data = node.shape_of_rank(0, rank);
  Dims indices = node.shape_of_rank(1, rank);
  const size_t indexed = normalize_axis(axis, rank);
  for (size_t a = 0; a < rank; ++a) {
    if (a != indexed && provably_differ(indices[a], data[a]) && indices[a].value() > data[a].value()) {
      fail(ErrorCode::InvalidArgument, "indices of shape {} do not fit into data of shape {}", to_string(indices),
           to_string(data));
    }
  }
  return indices;
}

std::vector<int64_t> element_offsets(const Shape& data, const Tensor& indices, int64_t axis) {
  const size_t indexed = normalize_axis(axis, data.size());
  Strides strides = contiguous_strides(data);
  const int64_t index_step = std::exchange(strides[indexed], 0);
  const LoopNest nest(indices.shape(), {strides});
  std::vector<int64_t> offsets = to_integers(indices);
  int64_t* next = offsets.data();
  nest.for_each_row([&](const int64_t* row) {
    for (int64_t i = 0; i < nest.sizes.back(); ++i, ++next) {
      *next = row[0] + i * nest.strides[0].back() + normalize_index(*next, data[indexed]) * index_step;
    }
  });
  return offsets;
}

Dims picked_slices_shape(const Inference& node, size_t batch_rank) {
  require_type(node, 1, Types::Index);
  const Dims& data = node.shape(0);
  Dims shape = node.shape(1);
  require_least_rank(data, batch_rank + 1);
  require_least_rank(shape, batch_rank + 1);
  if (!shape.back().is_constant()) Inference::give_up();
  const size_t indexed_rank = batch_rank + shape.back().value();
  require_least_rank(data, indexed_rank);
  shape.pop_back();
  for (size_t axis = 0; axis < batch_rank; ++axis) shape[axis] = require_equal(shape[axis], data[axis], "batch sizes");
  shape.insert(shape.end(), data.begin() + static_cast<std::ptrdiff_t>(indexed_rank), data.end());
  return shape;
}

Slices picked_slices(const Shape& data, const Tensor& indices, size_t batch_rank) {
  const AxisSplit tuples(indices.shape(), batch_rank, indices.shape().size() - 1);
  const AxisSplit source(data, batch_rank, batch_rank + tuples.inner);
  const std::vector<int64_t> values = to_integers(indices);
  const int64_t* next = values.data();
  Slices slices = {{}, source.inner};
  slices.offsets.reserve(tuples.outer * tuples.size);
  for (int64_t batch = 0; batch < tuples.outer; ++batch) {
    for (int64_t tuple = 0; tuple < tuples.size; ++tuple) {
      int64_t position = batch;
      for (size_t axis = batch_rank; axis < batch_rank + tuples.inner; ++axis) {
        position = position * data[axis] + normalize_index(*next++, data[axis]);
      }
      slices.offsets.push_back(position * source.inner);
    }
  }
  return slices;
}

}  // namespace turnout
