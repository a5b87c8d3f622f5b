#include "compile/signature.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "tensor/device.h"

namespace turnout {
namespace {

std::string describe(const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    const std::string free_name = dimension.name.empty() ? "?" : dimension.name;
    text += (text.empty() ? "" : ", ") + (dimension.size ? std::to_string(*dimension.size) : free_name);
  }
  return fmt::format("[{}]", text);
}

std::string names_of(const std::vector<ValueInfo>& values) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const ValueInfo& value : values) names.emplace_back(value.name);
  return names.empty() ? "none" : quoted_list(names);
}

[[noreturn]] void refuse_unknown_input(const std::string& name, const std::vector<ValueInfo>& inputs) {
  std::vector<std::string_view> names;
  names.reserve(inputs.size());
  for (const ValueInfo& input : inputs) names.emplace_back(input.name);
  fail(ErrorCode::InvalidArgument, "The model has no input named '{}'. Its inputs are: {}{}", name, names_of(inputs),
       names.size() > 1 ? fmt::format(". Did you mean '{}'?", nearest(name, names)) : "");
}

/// Tries `hint` first, as callers mostly keep the model's order.
std::optional<size_t> position_of(const std::string& name, const std::vector<ValueInfo>& values, size_t hint) {
  if (hint < values.size() && values[hint].name == name) return hint;
  const auto found =
      std::find_if(values.begin(), values.end(), [&](const ValueInfo& value) { return value.name == name; });
  if (found == values.end()) return std::nullopt;
  return found - values.begin();
}

void check_map(const ValueInfo& declared, const Value& value) {
  const bool fits = value.is_map() && value.map().keys.type() == declared.key_type &&
                    value.map().values.type() == declared.element_type &&
                    value.map().keys.size() == value.map().values.size();
  require(fits, ErrorCode::InvalidArgument, "Input '{}' must be {}, with one value for each key", declared.name,
          declared.type);
}

void check_elements(const ValueInfo& declared, const Value& value) {
  if (declared.key_type != DataType::Undefined) return check_map(declared, value);
  if (!value.is_tensor()) {
    fail(ErrorCode::InvalidArgument, "Input '{}' must be {}, but holds {}", declared.name, declared.type,
         value.is_none()  ? "nothing"
         : value.is_map() ? "a map"
                          : "a sequence");
  }
  const Tensor& tensor = value.tensor();
  if (tensor.type() != declared.element_type) {
    fail(ErrorCode::InvalidArgument, "Input '{}' has the wrong type: expected {}, got tensor({})", declared.name,
         declared.type, type_name(tensor.type()));
  }
  require(tensor.data() != nullptr || tensor.size() == 0 || device_of(tensor) != nullptr, ErrorCode::InvalidArgument,
          "Input '{}' points to no memory", declared.name);
  require(tensor.shape().size() <= kHighestRank, ErrorCode::InvalidArgument, "Input '{}' has a rank above {}",
          declared.name, kHighestRank);
}

void check_shape(const std::string& name, const std::vector<Dimension>& expected, const Shape& shape) {
  if (shape.size() != expected.size()) {
    fail(ErrorCode::InvalidArgument, "Input '{}' has the wrong rank: expected {} with shape {}, got {} with shape {}",
         name, expected.size(), describe(expected), shape.size(), to_string(shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (expected[axis].size.value_or(shape[axis]) == shape[axis]) continue;
    fail(ErrorCode::InvalidArgument, "Input '{}' has the wrong size on axis {}: expected shape {}, got {}", name, axis,
         describe(expected), to_string(shape));
  }
}

}  // namespace

Fact input_fact(const ValueInfo& input) {
  Fact fact = Fact::of(input.element_type, std::nullopt);
  fact.is_sequence = input.is_sequence;
  fact.is_optional = input.is_optional;
  fact.is_map = input.key_type != DataType::Undefined;
  if (!fact.is_tensor() || !input.shape) return fact;
  fact.shape.emplace();
  for (const Dimension& dimension : *input.shape) {
    // A first axis is mostly a batch, and any other a length.
    fact.shape->push_back(dimension.size ? *dimension.size : Dim::fresh_like(fact.shape->empty() ? 1 : 128));
  }
  return fact;
}

void fix_dimensions(std::vector<ValueInfo>& values, const std::map<std::string, int64_t>& sizes,
                    std::string Dimension::*key) {
  for (const auto& [name, size] : sizes) {
    require(size >= 0, ErrorCode::InvalidArgument, "The dimension '{}' cannot have the size {}", name, size);
  }
  for (ValueInfo& value : values) {
    if (!value.shape) continue;
    for (Dimension& dimension : *value.shape) {
      const auto fixed = sizes.find(dimension.*key);
      if (!(dimension.*key).empty() && !dimension.size && fixed != sizes.end()) dimension = {fixed->second, {}};
    }
  }
}

void require_known_dimensions(const std::vector<ValueInfo>& inputs, const std::map<std::string, int64_t>& sizes) {
  std::vector<std::string_view> known;
  for (const ValueInfo& input : inputs) {
    for (const Dimension& dimension : input.shape ? *input.shape : std::span<const Dimension>()) {
      if (!dimension.name.empty() && std::ranges::count(known, dimension.name) == 0) known.emplace_back(dimension.name);
    }
  }
  for (const auto& [name, size] : sizes) {
    if (std::ranges::count(known, name) != 0) continue;
    fail(ErrorCode::InvalidArgument, "No input has a dimension '{}'. The named ones are: {}", name,
         known.empty() ? "none" : quoted_list(known));
  }
}

void fix_shapes(std::vector<ValueInfo>& inputs, const std::vector<Input>& examples) {
  std::map<std::string, int64_t> sizes;
  for (const Input& example : examples) {
    const std::optional<size_t> position = position_of(example.name, inputs, 0);
    if (!position) refuse_unknown_input(example.name, inputs);
    ValueInfo& input = inputs[*position];
    check_input(input, example.value);
    if (!example.value.is_tensor()) continue;
    std::vector<Dimension> shape;
    for (const int64_t size : example.value.tensor().shape()) {
      if (input.shape) sizes.emplace((*input.shape)[shape.size()].name, size);
      shape.push_back({size, {}});
    }
    input.shape = std::move(shape);
  }
  fix_dimensions(inputs, sizes);
}

void check_input(const ValueInfo& declared, const Value& value) {
  if (value.is_none() && declared.is_optional) return;
  if (declared.is_sequence) {
    require(value.is_sequence(), ErrorCode::InvalidArgument, "Input '{}' must be {}, but is no sequence", declared.name,
            declared.type);
    for (const Value& element : value.sequence()) check_elements(declared, element);
    return;
  }
  check_elements(declared, value);
  if (declared.shape) check_shape(declared.name, *declared.shape, value.tensor().shape());
}

std::vector<Value> arrange_inputs(const std::vector<Input>& inputs, const std::vector<ValueInfo>& required,
                                  const std::vector<ValueInfo>& overridable) {
  std::vector<Value> values(required.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    size_t position = 0;
    if (const std::optional<size_t> found = position_of(input.name, required, i)) {
      position = *found;
      check_input(required[position], input.value);
    } else if (const std::optional<size_t> initializer = position_of(input.name, overridable, 0)) {
      position = required.size() + *initializer;
      check_input(overridable[*initializer], input.value);
      values.resize(required.size() + overridable.size());
    } else {
      refuse_unknown_input(input.name, required);
    }
    require(values[position].is_none(), ErrorCode::InvalidArgument, "Input '{}' is given twice", input.name);
    values[position] = input.value;
  }
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < required.size(); ++i) {
    if (values[i].is_none() && !required[i].is_optional) missing.emplace_back(required[i].name);
  }
  if (!missing.empty()) {
    fail(ErrorCode::InvalidArgument, "Required inputs are missing: {}. The model's inputs are: {}",
         quoted_list(missing), names_of(required));
  }
  return values;
}

std::vector<size_t> find_outputs(const std::vector<std::string>& names, const std::vector<ValueInfo>& outputs) {
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    const std::optional<size_t> position = position_of(name, outputs, positions.size());
    if (!position) {
      fail(ErrorCode::InvalidArgument, "The model has no output named '{}'. Its outputs are: {}", name,
           names_of(outputs));
    }
    positions.push_back(*position);
  }
  return positions;
}

}  // namespace turnout
