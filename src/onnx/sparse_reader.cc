#include "onnx/sparse_reader.h"

#include "base/arithmetic.h"
#include "base/limits.h"
#include "onnx/wire.h"
#include "ops/common/copy.h"
#include "tensor/tensor.h"

namespace turnout {
namespace {

/// `indices` has an offset for each value, or a row of coordinates.
std::vector<int64_t> dense_offsets(const Tensor& indices, int64_t count, const Shape& shape) {
  const bool has_coordinates = indices.shape() == Shape{count, std::ssize(shape)};
  require(indices.type() == DataType::Int64 && (has_coordinates || indices.shape() == Shape{count}),
          ErrorCode::InvalidGraph, "a sparse tensor needs an int64 offset, or row of coordinates, for each value");
  const Shape sizes = has_coordinates ? shape : Shape{element_count(shape)};
  const int64_t* index = indices.data<int64_t>();
  std::vector<int64_t> offsets(count);
  for (int64_t& offset : offsets) {
    for (const int64_t size : sizes) {
      require(*index >= 0 && *index < size, ErrorCode::InvalidGraph,
              "the index {} of a sparse tensor is out of range for a size of {}", *index, size);
      offset = checked_multiply(offset, size) + *index++;
    }
  }
  return offsets;
}

}  // namespace

ConstantPtr SparseReader::read(std::string_view message) {
  ConstantPtr& constant = constants_[message.data()];
  if (constant == nullptr) constant = std::make_shared<const Constant>(decode(message));
  return constant;
}

Tensor SparseReader::decode(std::string_view message) {
  Tensor values;
  Tensor indices(DataType::Int64, {0});
  Shape shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) values = tensors_.read(field.bytes())->load();
    if (field.number() == 2) indices = tensors_.read(field.bytes())->load();
    if (field.number() == 3) field.append_integers(shape);
  });
  require(values.shape().size() == 1, ErrorCode::InvalidGraph, "a sparse tensor needs a vector of values");
  require(shape.size() <= kHighestRank, ErrorCode::InvalidGraph, "a sparse tensor's rank is above {}", kHighestRank);
  const auto width = static_cast<int64_t>(element_size(values.type()));
  dense_bytes_ = checked_add(dense_bytes_, checked_multiply(element_count(shape), width));
  require(dense_bytes_ <= kMaxDenseBytes, ErrorCode::NotImplemented,
          "the sparse tensors take more than {} GiB when they are made dense", kMaxDenseBytes >> 30);
  const std::vector<int64_t> offsets = dense_offsets(indices, values.size(), shape);
  Tensor dense = zeros(values.type(), shape);
  with_carrier_type(dense.type(), [&]<typename T>(const T&) {
    for (size_t i = 0; i < offsets.size(); ++i) dense.data<T>()[offsets[i]] = values.data<T>()[i];
  });
  return dense;
}

}  // namespace turnout
