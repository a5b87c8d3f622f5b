#include "ops/node_reader.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ops/spelling.h"

namespace turnout {

NodeReader::NodeReader(Graph& graph, Node& node, int64_t opset, Attributes attributes)
    : graph_(graph), node_(node), opset_(opset), attributes_(std::move(attributes)), input_places_(input_count()) {
  std::iota(input_places_.begin(), input_places_.end(), 0);
}

template <typename T>
const T& NodeReader::get(std::string_view name, std::string_view kind) const {
  const auto entry = attributes_.find(name);
  require(entry != attributes_.end(), ErrorCode::InvalidGraph, "the attribute '{}' is required", name);
  const T* value = std::get_if<T>(&entry->second);
  if (value == nullptr) fail(ErrorCode::InvalidGraph, "the attribute '{}' must be {}", name, kind);
  return *value;
}

const Tensor* NodeReader::constant_input(size_t index) const {
  return has_input(index) ? node_.input(index)->fact.data() : nullptr;
}

int64_t NodeReader::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : get<int64_t>(name, "an integer");
}

float NodeReader::real(std::string_view name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : get<float>(name, "a float");
}

std::string NodeReader::text(std::string_view name) const { return get<std::string>(name, "a string"); }

std::vector<int64_t> NodeReader::integers(std::string_view name) const {
  return has(name) ? get<std::vector<int64_t>>(name, "a list of integers") : std::vector<int64_t>();
}

std::vector<float> NodeReader::reals(std::string_view name) const {
  return has(name) ? get<std::vector<float>>(name, "a list of floats") : std::vector<float>();
}

std::vector<std::string> NodeReader::texts(std::string_view name) const {
  return has(name) ? get<std::vector<std::string>>(name, "a list of strings") : std::vector<std::string>();
}

Tensor NodeReader::tensor(std::string_view name) const { return get<ConstantPtr>(name, "a tensor")->load(); }

ValueInfo NodeReader::type(std::string_view name) const { return get<ValueInfo>(name, "a type"); }

DataType NodeReader::data_type(std::string_view name, std::optional<DataType> fallback) const {
  return fallback && !has(name) ? *fallback : require_data_type(integer(name));
}

size_t NodeReader::choose(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string chosen = has(name) ? text(name) : "";
  if (chosen.empty()) return 0;
  const auto* found = std::find(options.begin(), options.end(), chosen);
  if (found != options.end()) return found - options.begin();
  std::string known;
  for (const std::string_view option : options) known += fmt::format("{}'{}'", known.empty() ? "" : ", ", option);
  fail(ErrorCode::InvalidGraph, "the attribute '{}' is '{}', but must be one of {}", name, chosen, known);
}

RegionSignature NodeReader::take_region(std::string_view name) {
  RegionSignature signature = get<RegionAttribute>(name, "a graph").signature;
  const auto entry = attributes_.find(name);
  node_.regions.push_back(std::move(std::get<RegionAttribute>(entry->second).graph));
  attributes_.erase(entry);
  return signature;
}

void NodeReader::set_input(size_t index, Tensor constant) {
  graph_.set_input(node_, index, graph_.add_constant(std::move(constant)));
}

void NodeReader::move_integers_to_input(std::string_view name, size_t index) {
  if (has(name)) set_input(index, make_vector(integers(name)));
}

void NodeReader::move_input(size_t from, size_t to) {
  graph_.set_input(node_, to, node_.input(from));
  graph_.set_input(node_, from, nullptr);
  std::replace(input_places_.begin(), input_places_.end(), from, to);
}

void NodeReader::drop_inputs_from(size_t index) {
  graph_.truncate_inputs(node_, index);
  input_places_.resize(std::min(index, input_places_.size()));
}

void NodeReader::pad_inputs(size_t count) {
  if (input_count() < count) graph_.set_input(node_, count - 1, nullptr);
}

void NodeReader::finish(std::string_view domain) {
  auto spelling = std::make_shared<Spelling>(Spelling{std::string(domain), opset_, {}, std::move(input_places_)});
  for (auto& entry : attributes_) {
    std::visit(
        [&]<typename T>(T& content) {
          if constexpr (!std::is_same_v<T, std::monostate> && !std::is_same_v<T, RegionAttribute>)
            spelling->attributes.emplace(entry.first, std::move(content));
        },
        entry.second);
  }
  node_.spelling = std::move(spelling);
}

DataType require_data_type(int64_t number) {
  if (const std::optional<DataType> type = data_type_from_onnx(number)) return *type;
  constexpr int64_t kComplex64 = 14;
  require(number == kComplex64 || number == kComplex64 + 1, ErrorCode::InvalidGraph,
          "{} is not the number of an element type", number);
  fail(ErrorCode::NotImplemented, "the element type complex{} is not supported", number == kComplex64 ? 64 : 128);
}

}  // namespace turnout
