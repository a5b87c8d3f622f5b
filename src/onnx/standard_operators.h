#pragma once

#include <cstdint>
#include <string_view>

namespace turnout {

/// True if ONNX's default domain has this operator at this opset, whether or not Turnout supports it.
bool is_standard_operator(std::string_view name, int64_t opset);

}  // namespace turnout
