#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "turnout/data_type.h"

namespace turnout {

class DeviceBuffer;

using Shape = std::vector<int64_t>;

/// A dense row-major array in host memory. Copies of a Tensor share its elements; clone() does not.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates. Numbers are left uninitialised and strings empty.
  Tensor(DataType type, Shape shape);

  /// Wraps memory without copying it. `data` must be aligned for the type, and stay valid as long as the tensor or any
  /// copy of it is used; `owner` is kept alive for that long. A session writes to an input only if
  /// its memory is bound as an output too.
  static Tensor borrow(DataType type, Shape shape, const void* data, std::shared_ptr<const void> owner = {});

  DataType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  int64_t size() const noexcept { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * element_size(type_); }

  /// The first element. The type is not checked.
  template <typename T = void>
  T* data() noexcept {
    return static_cast<T*>(data_);
  }
  template <typename T = void>
  const T* data() const noexcept {
    return static_cast<const T*>(data_);
  }

  /// All elements. Throws Error unless T is the element type.
  template <typename T>
  std::span<T> values() {
    require_type(kDataTypeOf<T>);
    return {data<T>(), static_cast<size_t>(size_)};
  }
  template <typename T>
  std::span<const T> values() const {
    require_type(kDataTypeOf<T>);
    return {data<T>(), static_cast<size_t>(size_)};
  }

  Tensor clone() const;

 private:
  friend class TensorStorage;
  void require_type(DataType wanted) const;

  DataType type_ = DataType::Undefined;
  Shape shape_;
  int64_t size_ = 0;
  void* data_ = nullptr;
  /// Inside the library a tensor may be in a device's memory. Then `data_` is an offset into this.
  const DeviceBuffer* buffer_ = nullptr;
  std::shared_ptr<const void> owner_;
  /// The caller has bound this input as an output too, so the node that reads it may update it in place.
  bool is_updatable_ = false;
};

}  // namespace turnout
