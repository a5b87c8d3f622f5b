#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "turnout/data_type.h"

namespace turnout {

/// One dimension as the file declares it: a size, a name, or neither.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
  std::string denotation = {};
};

/// An input or output as the file declares it.
struct ValueInfo {
  std::string name;
  /// In ONNX's notation: "tensor(float)", "seq(tensor(int64))", "optional(tensor(float))".
  std::string type;
  DataType element_type = DataType::Undefined;
  bool is_sequence = false;
  bool is_optional = false;
  /// Absent where the rank is unknown. For a sequence, that of its elements.
  std::optional<std::vector<Dimension>> shape;
  /// For a map, or a sequence of maps, the type of the keys. `element_type` is then that of the values.
  DataType key_type = DataType::Undefined;
};

struct ModelMetadata {
  std::string producer_name;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::map<std::string, std::string> custom;
};

}  // namespace turnout
