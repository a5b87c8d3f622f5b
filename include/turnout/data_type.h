#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace turnout {

/// Element types, numbered as in ONNX's TensorProto.DataType. Later releases will add to them.
enum class DataType : int32_t {
  Undefined = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,  ///< Each element is a std::string.
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  // In a Tensor each element of these takes one byte, as in NumPy with ml_dtypes, with its bits at the low end.
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

/// The bytes that one element takes in memory.
size_t element_size(DataType type);

/// ONNX's name for the type: "float", "double", "int64".
std::string_view type_name(DataType type);

/// The DataType that holds a C++ type; Undefined where none does.
template <typename T>
inline constexpr DataType kDataTypeOf = DataType::Undefined;
template <>
inline constexpr DataType kDataTypeOf<float> = DataType::Float32;
template <>
inline constexpr DataType kDataTypeOf<double> = DataType::Float64;
template <>
inline constexpr DataType kDataTypeOf<int8_t> = DataType::Int8;
template <>
inline constexpr DataType kDataTypeOf<int16_t> = DataType::Int16;
template <>
inline constexpr DataType kDataTypeOf<int32_t> = DataType::Int32;
template <>
inline constexpr DataType kDataTypeOf<int64_t> = DataType::Int64;
template <>
inline constexpr DataType kDataTypeOf<uint8_t> = DataType::UInt8;
template <>
inline constexpr DataType kDataTypeOf<uint16_t> = DataType::UInt16;
template <>
inline constexpr DataType kDataTypeOf<uint32_t> = DataType::UInt32;
template <>
inline constexpr DataType kDataTypeOf<uint64_t> = DataType::UInt64;
template <>
inline constexpr DataType kDataTypeOf<bool> = DataType::Bool;
template <>
inline constexpr DataType kDataTypeOf<std::string> = DataType::String;

}  // namespace turnout
