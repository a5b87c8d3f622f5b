#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace turnout {

/// One field of a protobuf message, read in place. Asking for the wrong kind of value throws InvalidProtobuf.
class Field {
 public:
  uint64_t number() const { return number_; }

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;
  /// The bytes as text. Any that are not UTF-8 are written as \xNN, so that a name is safe in a message.
  std::string text() const;

  /// For repeated fields, packed or not.
  void append_integers(std::vector<int64_t>& values) const;
  void append_reals(std::vector<float>& values) const;
  /// The little-endian bytes of a repeated field's floats or doubles.
  std::string_view fixed_bytes(size_t width) const;

 private:
  friend void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);
  enum class Kind { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };
  void require_kind(Kind kind) const;

  uint64_t number_ = 0;
  Kind kind_ = Kind::Varint;
  uint64_t varint_ = 0;
  std::string_view bytes_;
};

/// Throws InvalidProtobuf if the message is malformed or cut short.
void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

/// See Field::text().
std::string printable(std::string_view bytes);

}  // namespace turnout
