#include "onnx/wire.h"

#include <bit>
#include <cstring>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace turnout {
namespace {

static_assert(std::endian::native == std::endian::little, "Numbers are used as they lie in the file.");

// Only protozero's varints are used: its message reader cuts lengths to 32 bits, and asserts on a field's kind.
uint64_t take_varint(std::string_view& rest) {
  const char* next = rest.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, rest.data() + rest.size());
    rest.remove_prefix(next - rest.data());
    return value;
  } catch (const protozero::exception&) {
    fail(ErrorCode::InvalidProtobuf, "a number is cut short or too long");
  }
}

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  require(count <= rest.size(), ErrorCode::InvalidProtobuf, "a field needs {} bytes, but only {} are left", count,
          rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

/// The length of the UTF-8 character at the start; 0 if there is none.
size_t character_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return lead != 0 ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr uint32_t kMin[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kMin[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

}  // namespace

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  while (!message.empty()) {
    const uint64_t key = take_varint(message);
    Field field;
    field.number_ = key >> 3;
    field.kind_ = static_cast<Field::Kind>(key & 7);
    require(field.number_ != 0, ErrorCode::InvalidProtobuf, "a field has the number 0");
    switch (field.kind_) {
      case Field::Kind::Varint:
        field.varint_ = take_varint(message);
        break;
      case Field::Kind::Fixed64:
        field.bytes_ = take_bytes(message, 8);
        break;
      case Field::Kind::Fixed32:
        field.bytes_ = take_bytes(message, 4);
        break;
      case Field::Kind::Bytes:
        field.bytes_ = take_bytes(message, take_varint(message));
        break;
      default:
        fail(ErrorCode::InvalidProtobuf, "field {} is of an unknown kind", field.number_);
    }
    visit(field);
  }
}

void Field::require_kind(Kind kind) const {
  require(kind_ == kind, ErrorCode::InvalidProtobuf, "field {} holds the wrong kind of value", number_);
}

int64_t Field::integer() const {
  require_kind(Kind::Varint);
  return static_cast<int64_t>(varint_);
}

float Field::real() const {
  require_kind(Kind::Fixed32);
  float value = 0;
  std::memcpy(&value, bytes_.data(), sizeof(value));
  return value;
}

std::string_view Field::bytes() const {
  require_kind(Kind::Bytes);
  return bytes_;
}

std::string Field::text() const { return printable(bytes()); }

void Field::append_integers(std::vector<int64_t>& values) const {
  if (kind_ != Kind::Bytes) return values.push_back(integer());
  for (std::string_view rest = bytes_; !rest.empty();) values.push_back(static_cast<int64_t>(take_varint(rest)));
}

void Field::append_reals(std::vector<float>& values) const {
  const std::string_view packed = fixed_bytes(sizeof(float));
  if (packed.empty()) return;
  const size_t before = values.size();
  values.resize(before + packed.size() / sizeof(float));
  std::memcpy(&values[before], packed.data(), packed.size());
}

std::string_view Field::fixed_bytes(size_t width) const {
  if (kind_ != Kind::Bytes) require_kind(width == 4 ? Kind::Fixed32 : Kind::Fixed64);
  require(bytes_.size() % width == 0, ErrorCode::InvalidProtobuf, "field {} ends inside a number", number_);
  return bytes_;
}

std::string printable(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const size_t length = character_length(bytes);
    if (length == 0) text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    text += bytes.substr(0, length);
    bytes.remove_prefix(length == 0 ? 1 : length);
  }
  return text;
}

}  // namespace turnout
