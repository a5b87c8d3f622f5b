#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "tensor/constant.h"

namespace turnout {

/// Turns encoded TensorProtos into constants, copying no large one that is stored as plain bytes.
class TensorReader {
 public:
  /// `model_file` holds the messages. It is null for a model in memory, which cannot have external data.
  explicit TensorReader(std::shared_ptr<const MappedFile> model_file) : model_file_(std::move(model_file)) {}

  /// The same message gives the same constant, however often its function is inlined.
  ConstantPtr read(std::string_view message);

 private:
  struct Stored;
  Constant decode(const Stored& stored);
  Constant read_external(const Stored& stored, DataType type);
  const std::shared_ptr<const MappedFile>& external_file(std::string_view location);

  std::shared_ptr<const MappedFile> model_file_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> external_files_;
  std::unordered_map<const char*, ConstantPtr> constants_;
};

}  // namespace turnout
