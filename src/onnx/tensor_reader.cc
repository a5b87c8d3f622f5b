#include "onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"
#include "onnx/data_location.h"
#include "onnx/messages.h"
#include "onnx/wire.h"
#include "ops/common/convert.h"
#include "ops/node_reader.h"
#include "tensor/narrow_types.h"

namespace turnout {

struct TensorReader::Stored {
  std::string name;
  int64_t type = 0;
  Shape shape;
  std::optional<std::string_view> raw;
  /// Runs of floats or doubles; or, one by one, the strings.
  std::vector<std::string_view> pieces;
  std::vector<int64_t> integers;
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

namespace {

std::span<const std::byte> as_span(std::string_view bytes) { return std::as_bytes(std::span(bytes)); }

void require_stored_count(size_t stored, const Shape& shape) {
  if (static_cast<int64_t>(stored) == element_count(shape)) return;
  fail(ErrorCode::InvalidGraph, "its shape is {}, but {} elements are stored", to_string(shape), stored);
}

Tensor join_reals(DataType type, const Shape& shape, const std::vector<std::string_view>& pieces) {
  size_t bytes = 0;
  for (const std::string_view piece : pieces) bytes += piece.size();
  require(bytes % element_size(type) == 0, ErrorCode::InvalidGraph, "its numbers are not of its type");
  require_stored_count(bytes / element_size(type), shape);
  Tensor tensor(type, shape);
  char* next = tensor.data<char>();
  for (const std::string_view piece : pieces) next = std::copy(piece.begin(), piece.end(), next);
  return tensor;
}

int64_t stored_bytes(DataType type, const Shape& shape) {
  if (is_packed(type)) return divide_up(checked_multiply(element_count(shape), element_bits(type)), 8);
  return checked_multiply(element_count(shape), static_cast<int64_t>(element_size(type)));
}

Tensor unpacked(DataType type, const Shape& shape, std::span<const std::byte> bytes) {
  if (std::ssize(bytes) != stored_bytes(type, shape)) {
    fail(ErrorCode::InvalidGraph, "a {} tensor of shape {} takes {} bytes, but {} are stored", type_name(type),
         to_string(shape), stored_bytes(type, shape), bytes.size());
  }
  Tensor tensor(type, shape);
  const int bits = element_bits(type);
  const auto* stream = reinterpret_cast<const uint8_t*>(bytes.data());
  for (int64_t i = 0, end = tensor.size(); i < end; ++i) tensor.data<uint8_t>()[i] = bit_field(stream, i, bits);
  return tensor;
}

Constant from_raw(DataType type, const Shape& shape, std::span<const std::byte> bytes,
                  const std::shared_ptr<const MappedFile>& file) {
  if (!is_packed(type)) return {type, shape, bytes, file};
  Constant constant(unpacked(type, shape, bytes));
  if (file != nullptr) file->release(bytes);
  return constant;
}

Tensor narrow_integers(DataType type, const Shape& shape, const std::vector<int64_t>& integers) {
  // Each integer is one byte of the raw form, but for 6-bit floats, which have one each.
  if (is_packed(type) && element_bits(type) != 6) {
    const std::vector<uint8_t> bytes(integers.begin(), integers.end());
    return unpacked(type, shape, std::as_bytes(std::span(bytes)));
  }
  require_stored_count(integers.size(), shape);
  Tensor tensor(type, shape);
  // A float is stored as the integer with the same bits.
  const DataType carrier = is_floating(type) ? DataType::UInt16 : is_narrow(type) ? DataType::UInt8 : type;
  Tensor target = Tensor::borrow(carrier, shape, tensor.data());
  convert_elements(Tensor::borrow(DataType::Int64, shape, integers.data()), target);
  return tensor;
}

uint64_t parse_size(std::string_view key, std::string_view text) {
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::InvalidGraph, "the {} of its external data, '{}', is not a size", key, printable(text));
  }
  return size;
}

}  // namespace

ConstantPtr TensorReader::read(std::string_view message) {
  ConstantPtr& constant = constants_[message.data()];
  if (constant != nullptr) return constant;
  Stored stored;
  for_each_field(message, [&](const Field& field) {
    const uint64_t number = field.number();
    if (number == 1) field.append_integers(stored.shape);
    if (number == 2) stored.type = field.integer();
    if (number == 4 || number == 10) stored.pieces.push_back(field.fixed_bytes(number == 4 ? 4 : 8));
    if (number == 5 || number == 7 || number == 11) field.append_integers(stored.integers);
    if (number == 6) stored.pieces.push_back(field.bytes());
    if (number == 8) stored.name = field.text();
    if (number == 9) stored.raw = field.bytes();
    if (number == 13) stored.external.insert(proto::parse_entry(field.bytes()));
    if (number == 14) stored.is_external = field.integer() == 1;
  });
  try {
    constant = std::make_shared<const Constant>(decode(stored));
  } catch (const Error& error) {
    // An impossible shape is a fault of the model here, not of an argument.
    const bool is_bad_shape = error.code() == ErrorCode::InvalidArgument && !(stored.is_external && !outside_.folder) &&
                              !outside_.replacements.contains(stored.name);
    fail(is_bad_shape ? ErrorCode::InvalidGraph : error.code(), "The tensor '{}': {}", stored.name, error.what());
  }
  return constant;
}

std::vector<std::filesystem::path> TensorReader::files_read() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(external_files_.size());
  for (const auto& [name, file] : external_files_) paths.push_back(file->path());
  return paths;
}

Constant TensorReader::decode(const Stored& stored) {
  const DataType type = require_data_type(stored.type);
  require(stored.shape.size() <= kHighestRank, ErrorCode::InvalidGraph, "its rank is above {}", kHighestRank);
  if (const auto found = outside_.replacements.find(stored.name); found != outside_.replacements.end()) {
    const Tensor& given = found->second;
    if (given.type() == type && given.shape() == stored.shape) return Constant(given.clone());
    fail(ErrorCode::InvalidArgument, "it is a tensor({}) of shape {}, but the options give a tensor({}) of shape {}",
         type_name(type), to_string(stored.shape), type_name(given.type()), to_string(given.shape()));
  }
  if (stored.is_external) return read_external(stored, type);
  if (stored.raw) return from_raw(type, stored.shape, as_span(*stored.raw), model_file_);
  if (type == DataType::String) {
    require_stored_count(stored.pieces.size(), stored.shape);
    return Constant(make_tensor<std::string>(stored.shape, {stored.pieces.begin(), stored.pieces.end()}));
  }
  if (type != DataType::Float32 && type != DataType::Float64) {
    return Constant(narrow_integers(type, stored.shape, stored.integers));
  }
  // A packed list of floats has the same bytes as raw data.
  if (stored.pieces.size() == 1) return {type, stored.shape, as_span(stored.pieces[0]), model_file_};
  return Constant(join_reals(type, stored.shape, stored.pieces));
}

Constant TensorReader::read_external(const Stored& stored, DataType type) {
  require(outside_.folder.has_value(), ErrorCode::InvalidArgument,
          "it is stored in another file, so the model must be loaded by its path, not from bytes");
  const auto size_or = [&](std::string_view key, uint64_t fallback) {
    const auto entry = stored.external.find(key);
    return entry != stored.external.end() ? parse_size(key, entry->second) : fallback;
  };
  const auto location = stored.external.find("location");
  require(location != stored.external.end(), ErrorCode::InvalidGraph, "its external data has no location");
  const std::shared_ptr<const MappedFile>& file = external_file(location->second);
  const uint64_t offset = size_or("offset", 0);
  const uint64_t needed = stored_bytes(type, stored.shape);
  const uint64_t length = size_or("length", needed);
  const size_t available = file->bytes().size();
  if (offset > available || length > available - offset) {
    fail(ErrorCode::InvalidProtobuf,
         "it needs {} bytes from offset {} of '{}', which has only {}: is that file cut off?", length, offset,
         printable(file->path().string()), available);
  }
  return from_raw(type, stored.shape, file->bytes().subspan(offset, length), file);
}

const std::shared_ptr<const MappedFile>& TensorReader::external_file(std::string_view location) {
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (const auto known = external_files_.find(relative); known != external_files_.end()) return known->second;
  const auto path = locate_data(*outside_.folder, location, model_file_ != nullptr ? model_file_->path() : "");
  return external_files_.emplace(relative, std::make_shared<const MappedFile>(path)).first->second;
}

}  // namespace turnout
