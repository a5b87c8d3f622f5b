#pragma once

#include "onnx/reader.h"
#include "turnout/tools.h"

namespace turnout {

/// Throws NotImplemented if the file's name or the config asks for another format than ONNX.
void require_onnx_format(const std::filesystem::path& output, const SessionOptions& options);

/// The options have been applied to the model.
OptimizeReport write_optimized(const Model& model, const std::filesystem::path& output, const SessionOptions& options,
                               const OptimizeOptions& how);

}  // namespace turnout
