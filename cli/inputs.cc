#include "inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>
#include <set>

#include "commands.h"
#include "npy.h"

namespace turnout::cli {
namespace {

using Sizes = std::map<std::string, int64_t>;

void require_known_dimensions(const Session& session, const Sizes& sizes) {
  std::set<std::string> known;
  for (const ValueInfo& info : session.inputs()) {
    if (!info.shape) continue;
    for (const Dimension& dimension : *info.shape) {
      if (!dimension.name.empty()) known.insert(dimension.name);
    }
  }
  for (const auto& [name, size] : sizes) {
    if (known.contains(name)) continue;
    const std::string names = known.empty() ? "none" : fmt::to_string(fmt::join(known, ", "));
    throw UsageError(fmt::format("--dim: no input has a dimension '{}'; the named ones are: {}", name, names));
  }
}

void learn_dimensions(const ValueInfo& info, const Shape& shape, Sizes& sizes) {
  if (!info.shape || info.shape->size() != shape.size()) return;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& name = (*info.shape)[axis].name;
    if (!name.empty()) sizes.emplace(name, shape[axis]);
  }
}

template <typename T, typename Convert>
void fill_randomly(Tensor& tensor, std::mt19937& random, Convert convert) {
  // Multiples of 1/256 are exact in every floating-point type, and the same with every standard library.
  std::generate_n(tensor.data<T>(), tensor.size(), [&] { return convert(static_cast<float>(random() % 256) / 256); });
}

// For zero and for normal numbers that need no rounding.
uint16_t float16_bits(float value) { return value == 0 ? 0 : (std::bit_cast<uint32_t>(value) >> 13) - (112 << 10); }
uint16_t bfloat16_bits(float value) { return std::bit_cast<uint32_t>(value) >> 16; }

// Integers are mostly indices, masks and counts, and one is valid as any of those.
void fill_with_ones(Tensor& tensor) {
  static_assert(std::endian::native == std::endian::little);
  const uint64_t one = 1;
  const size_t width = element_size(tensor.type());
  for (size_t at = 0; at < tensor.byte_size(); at += width) std::memcpy(tensor.data<char>() + at, &one, width);
}

void fill(Tensor& tensor, std::mt19937& random) {
  switch (tensor.type()) {
    case DataType::Float32:
      return fill_randomly<float>(tensor, random, std::identity());
    case DataType::Float64:
      return fill_randomly<double>(tensor, random, std::identity());
    case DataType::Float16:
      return fill_randomly<uint16_t>(tensor, random, float16_bits);
    case DataType::BFloat16:
      return fill_randomly<uint16_t>(tensor, random, bfloat16_bits);
    case DataType::String:
      std::ranges::fill(tensor.values<std::string>(), std::string("1"));
      return;
    default:
      return fill_with_ones(tensor);
  }
}

Value make_up(const ValueInfo& info, const Sizes& sizes, std::mt19937& random) {
  if (info.key_type != DataType::Undefined && !info.is_sequence)
    return Value(Map{Tensor(info.key_type, {0}), Tensor(info.element_type, {0})});
  if (!info.shape && !info.is_sequence) {
    throw UsageError(fmt::format("cannot make up '{0}', whose rank is not declared: add --input {0}=FILE", info.name));
  }
  if (!info.shape) return Value(std::vector<Value>());
  Shape shape;
  for (const Dimension& dimension : *info.shape) {
    const auto named = sizes.find(dimension.name);
    shape.push_back(dimension.size.value_or(named == sizes.end() ? 1 : named->second));
  }
  Tensor tensor(info.element_type, shape);
  fill(tensor, random);
  // Some models know only one type of token.
  const bool holds_types =
      info.name.find("token_type") != std::string::npos || info.name.find("segment") != std::string::npos;
  if (holds_types && tensor.type() != DataType::String) std::fill_n(tensor.data<char>(), tensor.byte_size(), 0);
  return info.is_sequence ? Value(std::vector<Value>{tensor}) : Value(tensor);
}

}  // namespace

std::vector<Input> gather_inputs(const Session& session, std::vector<Input> inputs, Sizes dimensions) {
  require_known_dimensions(session, dimensions);
  for (const Input& input : inputs) {
    const auto info = std::ranges::find(session.inputs(), input.name, &ValueInfo::name);
    if (info != session.inputs().end()) learn_dimensions(*info, input.value.tensor().shape(), dimensions);
  }
  std::mt19937 random;
  for (const ValueInfo& info : session.inputs()) {
    if (std::ranges::count(inputs, info.name, &Input::name) != 0 || info.is_optional) continue;
    inputs.push_back({info.name, make_up(info, dimensions, random)});
  }
  return inputs;
}

std::vector<Value> run_with_made_up(const Session& session, const std::vector<Input>& inputs, size_t given,
                                    const std::vector<std::string>& outputs) {
  try {
    return session.run(inputs, outputs);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Provider || given == inputs.size()) throw;
    std::vector<std::string> made_up;
    for (const Input& input : std::span(inputs).subspan(given)) {
      made_up.push_back(input.value.is_tensor()
                            ? fmt::format("{} [{}]", input.name, fmt::join(input.value.tensor().shape(), ", "))
                            : input.name);
    }
    throw Error(
        error.code(),
        fmt::format("{}\nThese inputs were made up, and may not suit the model: {}. Give real ones with --input "
                    "NAME=FILE.npy, or sizes with --dim NAME=SIZE.",
                    error.what(), fmt::join(made_up, ", ")),
        error.node());
  }
}

}  // namespace turnout::cli
