#pragma once

#include <memory>
#include <span>

#include "base/function_ref.h"
#include "base/os/mapped_file.h"
#include "tensor/tensor.h"

namespace turnout {

/// A tensor whose elements are known before any run. A large one stays in the model's file until a provider takes it.
class Constant {
 public:
  /// Constants of up to this many elements are always in memory, where inference and passes can look at them.
  static constexpr int64_t kSmall = 1024;

  explicit Constant(Tensor tensor);
  /// Little-endian elements, at any alignment, inside `file`; or, with no file, in memory that outlives the constant.
  /// Throws InvalidGraph unless there are as many bytes as the shape needs.
  Constant(DataType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> file);

  DataType type() const { return tensor_.type(); }
  const Shape& shape() const { return tensor_.shape(); }
  int64_t size() const { return tensor_.size(); }

  /// The elements, if they are in memory.
  const Tensor* resident() const { return is_resident_ ? &tensor_ : nullptr; }
  /// The elements, aligned, and independent of the file.
  Tensor load() const;
  /// Shows `reader` the elements where they lie, which may be misaligned.
  void read_in_place(FunctionRef<void(const std::byte*)> reader) const;
  /// The same, for a reader that picks a few now and then. What it touches stays in memory.
  const std::byte* mapped() const { return tensor_.data<std::byte>(); }
  /// The same elements, still where they are.
  Constant with_shape(Shape shape) const;

 private:
  Tensor tensor_;
  bool is_resident_ = true;
  std::shared_ptr<const MappedFile> file_;
};

using ConstantPtr = std::shared_ptr<const Constant>;

}  // namespace turnout
