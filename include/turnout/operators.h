#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace turnout {

/// An operator that Turnout has at every opset from `first_opset` to `last_opset`.
struct OperatorInfo {
  /// Empty for ONNX's default domain.
  std::string domain;
  std::string name;
  int64_t first_opset = 0;
  int64_t last_opset = 0;
};

/// By domain and name.
std::vector<OperatorInfo> operators();

}  // namespace turnout
