#include "tensor/types.h"

#include <array>

namespace turnout {
namespace {

struct TypeRow {
  std::string_view name = "undefined";
  size_t size = 0;
};

constexpr auto kTypes = [] {
  std::array<TypeRow, 17> rows;
  const auto set = [&rows](DataType type, std::string_view name, size_t size) {
    rows[static_cast<size_t>(type)] = {name, size};
  };
  set(DataType::Float32, "float", 4);
  set(DataType::Float64, "double", 8);
  set(DataType::Float16, "float16", 2);
  set(DataType::BFloat16, "bfloat16", 2);
  set(DataType::Int8, "int8", 1);
  set(DataType::Int16, "int16", 2);
  set(DataType::Int32, "int32", 4);
  set(DataType::Int64, "int64", 8);
  set(DataType::UInt8, "uint8", 1);
  set(DataType::UInt16, "uint16", 2);
  set(DataType::UInt32, "uint32", 4);
  set(DataType::UInt64, "uint64", 8);
  set(DataType::Bool, "bool", 1);
  set(DataType::String, "string", sizeof(std::string));
  return rows;
}();

const TypeRow& row_of(int64_t number) { return kTypes[static_cast<uint64_t>(number) < kTypes.size() ? number : 0]; }

}  // namespace

size_t element_size(DataType type) { return row_of(static_cast<int64_t>(type)).size; }

std::string_view type_name(DataType type) { return row_of(static_cast<int64_t>(type)).name; }

std::optional<DataType> data_type_from_onnx(int64_t number) {
  if (row_of(number).size == 0) return std::nullopt;
  return static_cast<DataType>(number);
}

}  // namespace turnout
