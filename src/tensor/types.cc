#include "tensor/types.h"

#include <array>

#include "tensor/narrow_types.h"

namespace turnout {
namespace {

struct TypeRow {
  std::string_view name = "undefined";
  size_t size = 0;
  int bits = 0;
};

constexpr auto kTypes = [] {
  std::array<TypeRow, 29> rows;
  const auto set = [&rows](DataType type, std::string_view name, size_t size) {
    rows[static_cast<size_t>(type)] = {name, size, 8 * static_cast<int>(size)};
  };
  const auto set_narrow = [&rows](DataType type, std::string_view name, int bits) {
    rows[static_cast<size_t>(type)] = {name, 1, bits};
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
  set_narrow(DataType::Float8E4M3FN, "float8e4m3fn", 8);
  set_narrow(DataType::Float8E4M3FNUZ, "float8e4m3fnuz", 8);
  set_narrow(DataType::Float8E5M2, "float8e5m2", 8);
  set_narrow(DataType::Float8E5M2FNUZ, "float8e5m2fnuz", 8);
  set_narrow(DataType::Float8E8M0, "float8e8m0", 8);
  set_narrow(DataType::Float6E2M3, "float6e2m3", 6);
  set_narrow(DataType::Float6E3M2, "float6e3m2", 6);
  set_narrow(DataType::Float4E2M1, "float4e2m1", 4);
  set_narrow(DataType::Int4, "int4", 4);
  set_narrow(DataType::UInt4, "uint4", 4);
  set_narrow(DataType::Int2, "int2", 2);
  set_narrow(DataType::UInt2, "uint2", 2);
  return rows;
}();

const TypeRow& row_of(int64_t number) { return kTypes[static_cast<uint64_t>(number) < kTypes.size() ? number : 0]; }

}  // namespace

size_t element_size(DataType type) { return row_of(static_cast<int64_t>(type)).size; }

int element_bits(DataType type) { return row_of(static_cast<int64_t>(type)).bits; }

std::string_view type_name(DataType type) { return row_of(static_cast<int64_t>(type)).name; }

std::optional<DataType> data_type_from_onnx(int64_t number) {
  if (row_of(number).size == 0) return std::nullopt;
  return static_cast<DataType>(number);
}

}  // namespace turnout
