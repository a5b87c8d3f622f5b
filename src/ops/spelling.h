#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tensor/constant.h"
#include "turnout/model_info.h"

namespace turnout {

/// Any attribute but a graph. A ValueInfo stands for a type.
using PlainAttribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                                    std::vector<std::string>, ConstantPtr, ValueInfo>;
using PlainAttributes = std::map<std::string, PlainAttribute, std::less<>>;

/// How a node is written in ONNX. Operators keep their attributes in a form of their own, so this is what another
/// process or a plugin is told.
struct Spelling {
  std::string domain;
  int64_t opset = 0;
  PlainAttributes attributes;
  /// For each input that ONNX lists at this opset, its position among the node's.
  std::vector<size_t> input_places;
};

}  // namespace turnout
