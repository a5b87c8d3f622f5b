#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/function_ref.h"
#include "base/os/shared_memory.h"
#include "turnout/value.h"

// Both ends are one build on one machine, so numbers go as they lie in memory.

namespace turnout::remote {

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class MessageWriter {
 public:
  explicit MessageWriter(SharedMemory& memory) : memory_(memory) {}

  size_t size() const { return size_; }

  template <Number T>
  void put(T number) {
    std::memcpy(extend(sizeof(T)), &number, sizeof(T));
  }
  void put(const std::string& text);
  /// From the host or from a device.
  void put(const Tensor& tensor);
  void put(const Value& value);
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }

 private:
  std::byte* extend(size_t bytes, size_t alignment = 1);

  SharedMemory& memory_;
  size_t size_ = 0;
};

/// Throws InvalidProtobuf for what no writer gives.
class MessageReader {
 public:
  enum class Tensors { Copied, Borrowed };

  /// `bytes` is aligned for any element.
  explicit MessageReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  void take_tensors_as(Tensors tensors) { tensors_ = tensors; }

  template <typename T>
  T take() {
    T item = {};
    read(item);
    return item;
  }
  /// The length of a list, each entry of which takes a byte at least.
  size_t take_count();

 private:
  template <Number T>
  void read(T& number) {
    std::memcpy(&number, advance(sizeof(T)), sizeof(T));
  }
  void read(bool& flag) { flag = take<uint8_t>() != 0; }
  void read(std::string& text);
  void read(Tensor& tensor);
  void read(Value& value, int depth = 0);
  template <typename T>
  void read(std::vector<T>& items) {
    for (size_t count = take_count(); count != 0; --count) items.push_back(take<T>());
  }
  const std::byte* advance(size_t bytes, size_t alignment = 1);

  std::span<const std::byte> bytes_;
  size_t position_ = 0;
  Tensors tensors_ = Tensors::Copied;
};

}  // namespace turnout::remote
