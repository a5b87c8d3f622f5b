#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "tensor/types.h"
#include "turnout/tensor.h"

namespace turnout {

/// Throws on a negative size and on overflow.
int64_t element_count(std::span<const int64_t> shape);

/// "[2, 3]"
std::string to_string(std::span<const int64_t> shape);

/// The same elements under another shape.
Tensor reshaped(const Tensor& tensor, Shape shape);

/// Copies between tensors of one type and size.
void copy_elements(const Tensor& source, Tensor& target);

template <typename T>
Tensor make_tensor(Shape shape, const std::vector<T>& values) {
  Tensor tensor(kDataTypeOf<T>, std::move(shape));
  std::copy_n(values.begin(), std::min<size_t>(values.size(), tensor.size()), tensor.data<T>());
  return tensor;
}

template <typename T>
Tensor make_vector(const std::vector<T>& values) {
  return make_tensor<T>({static_cast<int64_t>(values.size())}, values);
}

template <typename T>
Tensor make_scalar(T value) {
  return make_tensor<T>({}, {value});
}

/// The elements of a tensor of any integer type, or bool. Throws for other types.
std::vector<int64_t> to_integers(const Tensor& tensor);

/// The engine's access to a tensor's memory, which is no part of the public API.
class TensorStorage {
 public:
  /// Moves a borrowed tensor without rebuilding its shape.
  static void point_at(Tensor& tensor, const Tensor& memory, int64_t byte_offset = 0) {
    tensor.buffer_ = memory.buffer_;
    // Through an integer, because on a device it is one.
    tensor.data_ = std::bit_cast<void*>(std::bit_cast<intptr_t>(memory.data_) + byte_offset);
  }
  static const DeviceBuffer* buffer(const Tensor& tensor) { return tensor.buffer_; }
  static void set_buffer(Tensor& tensor, const DeviceBuffer* buffer) { tensor.buffer_ = buffer; }
  static const std::shared_ptr<const void>& owner(const Tensor& tensor) { return tensor.owner_; }
  static bool is_updatable(const Tensor& tensor) { return tensor.is_updatable_; }
  static void allow_update(Tensor& tensor) { tensor.is_updatable_ = true; }
  /// True if nothing else can reach these elements.
  static bool is_exclusive(const Tensor& tensor) { return tensor.owner_.use_count() == 1; }
};

}  // namespace turnout
