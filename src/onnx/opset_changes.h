#pragma once

#include <cstdint>
#include <string_view>

#include "turnout/data_type.h"

// What changed from one opset of the default domain to the next, where it is the same for every node.

namespace turnout::changes {

struct Change {
  std::string_view op_type;
  int64_t opset;
  std::string_view attribute = {};
  /// The value that means what earlier opsets did, as text.
  std::string_view neutral = {};
};

/// Attributes that became inputs, or that had no bearing on inference. An empty op_type is any.
inline constexpr Change kRetiredAttributes[] = {
    {"", 7, "broadcast"},       {"", 7, "is_test"},
    {"", 7, "output_sequence"}, {"BatchNormalization", 9, "spatial"},
    {"Clip", 11, "max"},        {"Clip", 11, "min"},
    {"DFT", 20, "axis"},        {"Dropout", 12, "ratio"},
    {"Pad", 11, "pads"},        {"Pad", 11, "value"},
    {"Slice", 10, "axes"},      {"Slice", 10, "ends"},
    {"Slice", 10, "starts"},    {"Split", 13, "split"},
    {"Squeeze", 13, "axes"},    {"TopK", 10, "k"},
    {"Unsqueeze", 13, "axes"},  {"Upsample", 9, "scales"},
};

/// Attributes that came after opset 18.
inline constexpr Change kAddedAttributes[] = {
    {"AveragePool", 19, "dilations", "1"},
    {"Cast", 19, "saturate", "1"},
    {"Cast", 24, "round_mode", "up"},
    {"CastLike", 19, "saturate", "1"},
    {"CastLike", 24, "round_mode", "up"},
    {"CausalConvWithState", 29, "dilation", "1"},
    {"DequantizeLinear", 21, "block_size", "0"},
    {"DequantizeLinear", 23, "output_dtype", "0"},
    {"MeanVarianceNormalization", 29, "epsilon"},
    {"QuantizeLinear", 19, "saturate", "1"},
    {"QuantizeLinear", 21, "block_size", "0"},
    {"QuantizeLinear", 21, "output_dtype", "0"},
    {"QuantizeLinear", 23, "precision", "0"},
    {"Range", 27, "stash_type", "1"},
    {"SpaceToDepth", 28, "mode", "DCR"},
};

/// Operators whose meaning changed, so that a node stays on its side of the opset.
inline constexpr Change kNewMeanings[] = {
    {"Attention", 24},
    {"Attention", 25},
    {"Cast", 6},
    {"Concat", 4},
    {"Dropout", 7},
    {"GlobalLpPool", 2},
    {"GroupNormalization", 21},
    {"HammingWindow", 29},
    {"LinearAttention", 29},
    {"LpPool", 2},
    {"PRelu", 7},
    {"Pad", 2},
    {"Reshape", 5},
    {"Selu", 6},
};

struct AddedType {
  /// Empty for any.
  std::string_view op_type;
  int64_t opset;
  DataType type;
};

/// Element types that came after opset 18.
inline constexpr AddedType kAddedTypes[] = {
    {"", 21, DataType::Float8E4M3FN},
    {"", 21, DataType::Float8E4M3FNUZ},
    {"", 21, DataType::Float8E5M2},
    {"", 21, DataType::Float8E5M2FNUZ},
    {"", 21, DataType::UInt4},
    {"", 21, DataType::Int4},
    {"", 22, DataType::BFloat16},
    {"", 23, DataType::Float4E2M1},
    {"", 24, DataType::Float8E8M0},
    {"", 25, DataType::UInt2},
    {"", 25, DataType::Int2},
    {"", 28, DataType::Float6E2M3},
    {"", 28, DataType::Float6E3M2},
    {"BitShift", 28, DataType::Int8},
    {"BitShift", 28, DataType::Int16},
    {"BitShift", 28, DataType::Int32},
    {"BitShift", 28, DataType::Int64},
    {"Celu", 28, DataType::Float16},
    {"Celu", 28, DataType::Float64},
    {"DequantizeLinear", 19, DataType::Float16},
    {"DequantizeLinear", 21, DataType::Int16},
    {"DequantizeLinear", 21, DataType::UInt16},
    {"Equal", 19, DataType::String},
    {"IsInf", 20, DataType::Float16},
    {"QLinearMatMul", 21, DataType::Float16},
    {"QuantizeLinear", 19, DataType::Float16},
    {"QuantizeLinear", 21, DataType::Int16},
    {"QuantizeLinear", 21, DataType::UInt16},
    {"Range", 27, DataType::BFloat16},
    {"Range", 27, DataType::Float16},
    {"ReduceMax", 20, DataType::Bool},
    {"ReduceMin", 20, DataType::Bool},
};

}  // namespace turnout::changes
