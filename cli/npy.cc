#include "npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/os/atomic_file.h"
#include "files.h"
#include "npy_header.h"
#include "turnout/float16.h"
#include "unicode.h"

namespace turnout::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

using Code = std::pair<std::string_view, DataType>;
constexpr std::array kCodes = {
    Code{"b1", DataType::Bool},     Code{"i1", DataType::Int8},    Code{"i2", DataType::Int16},
    Code{"i4", DataType::Int32},    Code{"i8", DataType::Int64},   Code{"u1", DataType::UInt8},
    Code{"u2", DataType::UInt16},   Code{"u4", DataType::UInt32},  Code{"u8", DataType::UInt64},
    Code{"f2", DataType::Float16},  Code{"f4", DataType::Float32}, Code{"f8", DataType::Float64},
    Code{"V2", DataType::BFloat16},
};

// How one element lies in the file.
struct Encoding {
  DataType type;
  size_t bytes;
  size_t unit;  // the width of one number or character, which is what byte order applies to
  bool big_endian;
};

Encoding parse_descr(std::string_view descr) {
  const bool big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (const auto* known = std::ranges::find(kCodes, code, &Code::first); known != kCodes.end()) {
    return {known->second, element_size(known->second), element_size(known->second), big_endian};
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    const size_t unit = code.front() == 'U' ? sizeof(char32_t) : 1;
    uint32_t length = 0;
    const auto [end, error] = std::from_chars(code.data() + 1, code.data() + code.size(), length);
    // NumPy gives even empty strings a width. Without one, a tiny file could claim any number of them.
    if (error == std::errc() && end == code.data() + code.size() && length > 0) {
      return {DataType::String, length * unit, unit, big_endian};
    }
  }
  if (code.starts_with('O')) throw std::invalid_argument("it holds Python objects; save strings with astype(str)");
  throw std::invalid_argument(
      fmt::format("it has the element type '{}'; expected real numbers, bool or strings", descr));
}

// Comes before any allocation, so that a damaged shape cannot ask for more memory than the file has bytes.
void require_data_size(const Shape& shape, const Encoding& encoding, size_t available) {
  size_t needed = std::ranges::count(shape, 0) != 0 ? 0 : encoding.bytes;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(needed, size, &needed)) throw std::invalid_argument("its shape is impossibly large");
  }
  if (needed == available) return;
  throw std::invalid_argument(fmt::format("it is {}: the shape [{}] needs {} bytes of data, but it has {}",
                                          available < needed ? "cut short" : "too long", fmt::join(shape, ", "), needed,
                                          available));
}

std::string to_row_major(std::string_view data, const Shape& shape, size_t element_bytes) {
  std::vector<size_t> strides;
  size_t stride = element_bytes;
  for (const int64_t size : shape) strides.push_back(std::exchange(stride, stride * size));

  std::string result(data.size(), '\0');
  Shape index(shape.size());
  size_t source = 0;
  for (size_t target = 0; target < result.size(); target += element_bytes) {
    std::memcpy(&result[target], &data[source], element_bytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < shape[axis]) break;
      source -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

std::string decode_string(std::string_view field, size_t unit) {
  if (unit == 1) return std::string(field.substr(0, field.find_last_not_of('\0') + 1));
  std::u32string points(field.size() / unit, U'\0');
  std::memcpy(points.data(), field.data(), field.size());
  points.resize(points.find_last_not_of(U'\0') + 1);
  return to_utf8(points);
}

}  // namespace

Tensor decode_npy(std::string data) {
  std::string_view rest = data;
  const NpyHeader header = take_npy_header(rest);
  const Encoding encoding = parse_descr(header.descr);
  require_data_size(header.shape, encoding, rest.size());

  data.erase(0, data.size() - rest.size());
  if (header.fortran_order) data = to_row_major(data, header.shape, encoding.bytes);
  if (encoding.big_endian) {
    for (size_t at = 0; at < data.size(); at += encoding.unit) std::reverse(&data[at], &data[at] + encoding.unit);
  }

  Tensor tensor(encoding.type, header.shape);
  if (encoding.type == DataType::String) {
    for (size_t index = 0; std::string & text : tensor.values<std::string>()) {
      text = decode_string(std::string_view(data).substr(index++ * encoding.bytes, encoding.bytes), encoding.unit);
    }
  } else if (encoding.type == DataType::Bool) {
    std::ranges::transform(data, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(data, tensor.data<char>());
  }
  return tensor;
}

namespace {

void write_strings(const std::filesystem::path& path, const Tensor& tensor) {
  size_t width = 1;
  for (const std::string& text : tensor.values<std::string>()) width = std::max(width, to_utf32(text).size());
  std::u32string fields;
  for (const std::string& text : tensor.values<std::string>()) {
    const std::u32string points = to_utf32(text);
    fields.append(points).append(width - points.size(), U'\0');
  }
  const std::string_view bytes(reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof(char32_t));
  replace_file(path, {format_npy_header(fmt::format("<U{}", width), tensor.shape()), bytes});
}

Tensor widen_bfloat16(const Tensor& tensor) {
  Tensor wide(DataType::Float32, tensor.shape());
  std::ranges::transform(std::span(tensor.data<uint16_t>(), tensor.size()), wide.data<float>(),
                         [](uint16_t bits) { return BFloat16{bits}.value(); });
  return wide;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  try {
    return decode_npy(read_file(path));
  } catch (const std::invalid_argument& fault) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path.string(), fault.what()));
  }
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.type() == DataType::String) return write_strings(path, tensor);
  if (tensor.type() == DataType::BFloat16) return write_npy(path, widen_bfloat16(tensor));
  const auto* code = std::ranges::find(kCodes, tensor.type(), &Code::second);
  if (code == kCodes.end()) {
    throw std::runtime_error(fmt::format("cannot write {}: .npy has no {}", path.string(), type_name(tensor.type())));
  }
  const std::string descr = fmt::format("{}{}", element_size(tensor.type()) == 1 ? '|' : '<', code->first);
  replace_file(path, {format_npy_header(descr, tensor.shape()), {tensor.data<char>(), tensor.byte_size()}});
}

}  // namespace turnout::cli
