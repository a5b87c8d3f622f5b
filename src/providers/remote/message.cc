#include "providers/remote/message.h"

#include "base/blame.h"
#include "base/error.h"
#include "base/memory.h"
#include "tensor/device.h"

namespace turnout::remote {
namespace {

enum class ValueKind : uint8_t { None, Tensor, Map, Sequence };

constexpr int kDeepestSequence = 8;

size_t padded(size_t position, size_t alignment) { return (position + alignment - 1) / alignment * alignment; }

}  // namespace

std::byte* MessageWriter::extend(size_t bytes, size_t alignment) {
  const size_t start = padded(size_, alignment);
  size_ = start + bytes;
  return memory_.reserve(size_) + start;
}

void MessageWriter::put(const std::string& text) {
  put(text.size());
  std::memcpy(extend(text.size()), text.data(), text.size());
}

void MessageWriter::put(const Tensor& tensor) {
  put(tensor.type());
  put(tensor.shape());
  if (tensor.type() == DataType::String) {
    for (const std::string& text : tensor.values<std::string>()) put(text);
    return;
  }
  std::byte* target = extend(tensor.byte_size(), kAlignment);
  if (tensor.size() == 0) return;
  if (Device* device = device_of(tensor)) {
    blaming(device, [&] { device->download(address_of(tensor), target, tensor.byte_size()); });
  } else {
    std::memcpy(target, tensor.data(), tensor.byte_size());
  }
}

void MessageWriter::put(const Value& value) {
  if (value.is_map()) {
    put(ValueKind::Map);
    put(value.map().keys);
    return put(value.map().values);
  }
  put(value.is_tensor() ? ValueKind::Tensor : value.is_sequence() ? ValueKind::Sequence : ValueKind::None);
  if (value.is_tensor()) put(value.tensor());
  if (value.is_sequence()) put(value.sequence());
}

const std::byte* MessageReader::advance(size_t bytes, size_t alignment) {
  const size_t start = padded(position_, alignment);
  require(start <= bytes_.size() && bytes <= bytes_.size() - start, ErrorCode::InvalidProtobuf,
          "a message is cut short");
  position_ = start + bytes;
  return bytes_.data() + start;
}

size_t MessageReader::take_count() {
  const auto count = take<size_t>();
  require(count <= bytes_.size() - position_, ErrorCode::InvalidProtobuf, "a list is longer than its message");
  return count;
}

void MessageReader::read(std::string& text) {
  const size_t length = take_count();
  text.assign(reinterpret_cast<const char*>(advance(length)), length);
}

void MessageReader::read(Tensor& tensor) {
  const std::optional<DataType> type = data_type_from_onnx(take<int32_t>());
  require(type.has_value(), ErrorCode::InvalidProtobuf, "a tensor has no element type");
  auto shape = take<Shape>();
  if (*type == DataType::String) {
    require(element_count(shape) <= std::ssize(bytes_), ErrorCode::InvalidProtobuf,
            "a tensor is longer than its message");
    tensor = Tensor(*type, std::move(shape));
    for (std::string& text : tensor.values<std::string>()) read(text);
    return;
  }
  const size_t bytes = Tensor::borrow(*type, shape, nullptr).byte_size();
  tensor = Tensor::borrow(*type, std::move(shape), advance(bytes, kAlignment));
  if (tensors_ == Tensors::Copied) tensor = tensor.clone();
}

void MessageReader::read(Value& value, int depth) {
  const auto kind = take<ValueKind>();
  require(kind <= ValueKind::Sequence && depth <= kDeepestSequence, ErrorCode::InvalidProtobuf,
          "a value is of no kind");
  if (kind == ValueKind::Tensor) value = take<Tensor>();
  if (kind == ValueKind::Map) {
    value = Value(Map{take<Tensor>(), take<Tensor>()});
    require(value.map().keys.size() == value.map().values.size(), ErrorCode::InvalidProtobuf, "a map is uneven");
  }
  if (kind != ValueKind::Sequence) return;
  std::vector<Value> elements;
  for (size_t count = take_count(); count != 0; --count) read(elements.emplace_back(), depth + 1);
  value = Value(std::move(elements));
}

}  // namespace turnout::remote
