#pragma once

#include <filesystem>

#include "turnout/tensor.h"

namespace turnout::cli {

/// Reads either byte order and either axis order. Two-byte void elements, as ml_dtypes saves them, are bfloat16.
/// Throws std::runtime_error with the path and the fault.
Tensor read_npy(const std::filesystem::path& path);

/// The same for a file's content. Throws std::invalid_argument with the fault.
Tensor decode_npy(std::string data);

/// Replaces the file atomically. The format has no bfloat16, so that is widened to float32, which is exact.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace turnout::cli
