#include "tensor/tensor.h"

#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

namespace turnout {
namespace {

int64_t checked_size(DataType type, const Shape& shape) {
  require(element_size(type) != 0, ErrorCode::InvalidArgument, "a tensor needs an element type");
  const int64_t count = element_count(shape);
  checked_multiply(count, static_cast<int64_t>(element_size(type)));
  return count;
}

std::shared_ptr<void> allocate_strings(size_t count) {
  std::shared_ptr<void> memory = allocate_aligned(count * sizeof(std::string));
  auto* strings = static_cast<std::string*>(memory.get());
  std::uninitialized_default_construct_n(strings, count);
  return {strings, [memory, count](std::string* first) { std::destroy_n(first, count); }};
}

template <typename T>
std::vector<int64_t> widen(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.data<T>() + tensor.size()};
}

}  // namespace

Tensor::Tensor(DataType type, Shape shape) : type_(type), shape_(std::move(shape)), size_(checked_size(type, shape_)) {
  std::shared_ptr<void> memory = type == DataType::String ? allocate_strings(size_) : allocate_aligned(byte_size());
  data_ = memory.get();
  owner_ = std::move(memory);
}

Tensor Tensor::borrow(DataType type, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = checked_size(type, shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::clone() const {
  if (type_ == DataType::Undefined) return {};
  Tensor copy(type_, shape_);
  copy_elements(*this, copy);
  return copy;
}

void Tensor::require_type(DataType wanted) const {
  require(type_ == wanted, ErrorCode::InvalidArgument, "the tensor holds {}, not {}", type_name(type_),
          type_name(wanted));
}

int64_t element_count(std::span<const int64_t> shape) {
  // Zeros are left out of the product, so that no stride of an empty tensor overflows either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorCode::InvalidArgument, "the shape {} has a negative size", to_string(shape));
    empty |= size == 0;
    if (size != 0) count = checked_multiply(count, size);
  }
  return empty ? 0 : count;
}

std::string to_string(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return fmt::format("[{}]", text);
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
  Tensor result = Tensor::borrow(tensor.type(), std::move(shape), nullptr, TensorStorage::owner(tensor));
  TensorStorage::point_at(result, tensor);
  return result;
}

void copy_elements(const Tensor& source, Tensor& target) {
  if (source.type() == DataType::String) {
    std::copy_n(source.data<std::string>(), source.size(), target.data<std::string>());
  } else if (source.size() != 0) {
    std::memcpy(target.data(), source.data(), source.byte_size());
  }
}

std::vector<int64_t> to_integers(const Tensor& tensor) {
  switch (tensor.type()) {
    case DataType::Int8:
      return widen<int8_t>(tensor);
    case DataType::Int16:
      return widen<int16_t>(tensor);
    case DataType::Int32:
      return widen<int32_t>(tensor);
    case DataType::Int64:
    case DataType::UInt64:
      return widen<int64_t>(tensor);
    case DataType::Bool:
    case DataType::UInt8:
      return widen<uint8_t>(tensor);
    case DataType::UInt16:
      return widen<uint16_t>(tensor);
    case DataType::UInt32:
      return widen<uint32_t>(tensor);
    default:
      fail(ErrorCode::InvalidArgument, "expected a tensor of integers, got {}", type_name(tensor.type()));
  }
}

}  // namespace turnout
