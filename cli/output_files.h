#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "turnout/tensor.h"

namespace turnout::cli {

/// A folder that receives one .npy file for each tensor.
class OutputFolder {
 public:
  /// Creates the folder if it is missing.
  explicit OutputFolder(std::filesystem::path folder);

  /// Returns the file's path. Whatever `name` holds, that lies inside the folder and differs from all earlier ones.
  std::filesystem::path write(std::string_view name, const Tensor& tensor);

 private:
  std::filesystem::path folder_;
  std::set<std::string> taken_;
};

}  // namespace turnout::cli
