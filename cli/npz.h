#pragma once

#include <filesystem>
#include <map>

#include "turnout/tensor.h"

namespace turnout::cli {

/// What numpy.savez and numpy.savez_compressed write. Throws std::runtime_error with the path and the fault.
std::map<std::string, Tensor> read_npz(const std::filesystem::path& path);

/// The same for a file's content. Throws std::invalid_argument with the fault.
std::map<std::string, Tensor> decode_npz(std::string_view archive);

}  // namespace turnout::cli
