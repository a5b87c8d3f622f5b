// The operators of ai.onnx.ml that look keys up, and those that take or give maps.
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <unordered_map>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

/// Finds strings or numbers in a list. Of equal keys the last counts, and NaN finds NaN.
class KeyIndex {
 public:
  explicit KeyIndex(const Tensor& keys) : type_(keys.type()), absent_(keys.size()) {
    int64_t position = 0;
    if (type_ == DataType::String) {
      for (const std::string& key : keys.values<std::string>()) strings_[key] = position++;
    } else {
      for (const int64_t key : codes_of(keys)) numbers_[key] = position++;
    }
  }

  void require_fit(DataType type) const {
    require((type == DataType::String) == (type_ == DataType::String), ErrorCode::InvalidGraph,
            "its keys are of type {}, but its input is of type {}", type_name(type_), type_name(type));
  }

  int64_t size() const { return absent_; }

  /// size() for one that is not there.
  std::vector<int64_t> find(const Tensor& wanted) const {
    std::vector<int64_t> positions;
    positions.reserve(wanted.size());
    const auto look_up = [&](const auto& table, const auto& key) {
      const auto found = table.find(key);
      positions.push_back(found != table.end() ? found->second : absent_);
    };
    if (type_ == DataType::String) {
      for (const std::string& key : wanted.values<std::string>()) look_up(strings_, key);
    } else {
      for (const int64_t key : codes_of(wanted)) look_up(numbers_, key);
    }
    return positions;
  }

 private:
  std::vector<int64_t> codes_of(const Tensor& numbers) const {
    if (!is_floating(type_)) return to_integers(converted<int64_t>(numbers));
    const Tensor reals = converted<double>(numbers);
    std::vector<int64_t> codes;
    for (const double real : reals.values<double>())
      codes.push_back(std::isnan(real) ? -1 : std::bit_cast<int64_t>(real + 0.0));
    return codes;
  }

  DataType type_;
  int64_t absent_;
  std::unordered_map<std::string, int64_t> strings_;
  std::unordered_map<int64_t, int64_t> numbers_;
};

/// Keys, and their values followed by the default.
struct Table {
  Table(const Tensor& keys, const Tensor& given, const Tensor& fallback)
      : index(keys), values(given.type(), {given.size() + 1}) {
    require(keys.size() == given.size(), ErrorCode::InvalidGraph, "it has {} keys and {} values", keys.size(),
            given.size());
    require(fallback.size() == 1, ErrorCode::InvalidGraph, "its default must be one value");
    for (int64_t i = 0; i < given.size(); ++i) copy_element(given, i, values, i);
    copy_element(converted(fallback, given.type()), 0, values, given.size());
  }

  KeyIndex index;
  Tensor values;
};

Tensor default_of(const NodeReader& node, DataType type) {
  if (node.has("default_tensor")) return node.tensor("default_tensor");
  if (type == DataType::String)
    return make_scalar(node.has("default_string") ? node.text("default_string") : "_Unused");
  return is_floating(type) ? make_scalar(node.real("default_float", -0.0F))
                           : make_scalar(node.integer("default_int64", -1));
}

/// `role` is "keys", "values" or "cats".
Tensor list_of(const NodeReader& node, const std::string& role) {
  if (node.has(role + "_tensor")) return node.tensor(role + "_tensor");
  if (node.has(role + "_strings")) return make_vector(node.texts(role + "_strings"));
  if (node.has(role + "_floats")) return make_vector(node.reals(role + "_floats"));
  require(node.has(role + "_int64s"), ErrorCode::InvalidGraph, "it has no {}", role);
  return make_vector(node.integers(role + "_int64s"));
}

/// LabelEncoder, and CategoryMapper. That and the first LabelEncoder map either way, by the type of the input.
struct Encoder final : Operator {
  Encoder(NodeReader& node, bool is_category_mapper) {
    if (!is_category_mapper && node.opset() >= 2) {
      const Tensor values = list_of(node, "values");
      tables.emplace_back(list_of(node, "keys"), values, default_of(node, values.type()));
      return;
    }
    const Tensor strings = make_vector(node.texts(is_category_mapper ? "cats_strings" : "classes_strings"));
    const Tensor integers = make_vector(is_category_mapper ? node.integers("cats_int64s") : first_axes(strings.size()));
    tables.emplace_back(strings, integers, default_of(node, DataType::Int64));
    tables.emplace_back(integers, strings, default_of(node, DataType::String));
  }

  const Table& table_for(DataType type) const { return type == DataType::String ? tables.front() : tables.back(); }

  void infer(Inference& node) const override {
    const Table& table = table_for(node.type(0));
    table.index.require_fit(node.type(0));
    node.set_type(0, table.values.type());
    node.set_shape(0, node.shape(0));
  }

  void evaluate(const Operands& operands) const override {
    const Table& table = table_for(operands.input(0).type());
    int64_t next = 0;
    for (const int64_t position : table.index.find(operands.input(0)))
      copy_element(table.values, position, operands.output(), next++);
  }

  std::vector<Table> tables;
};

struct OneHotEncoder final : Operator {
  explicit OneHotEncoder(NodeReader& node)
      : categories(list_of(node, "cats")), allows_unknown(node.flag("zeros", true)) {}

  void infer(Inference& node) const override {
    categories.require_fit(node.type(0));
    node.set_type(0, DataType::Float32);
    Dims shape = node.shape(0);
    shape.emplace_back(categories.size());
    node.set_shape(0, std::move(shape));
  }

  void evaluate(const Operands& operands) const override {
    auto* row = operands.output().data<float>();
    std::fill_n(row, operands.output().size(), 0.0F);
    for (const int64_t position : categories.find(operands.input(0))) {
      require(allows_unknown || position < categories.size(), ErrorCode::InvalidArgument,
              "an element is of no known category");
      if (position < categories.size()) row[position] = 1;
      row += categories.size();
    }
  }

  KeyIndex categories;
  bool allows_unknown;
};

struct MapOperator : Operator {
  Traits traits() const override { return {.is_dynamic = true}; }

  static void require_map(const Inference& node) {
    require(node.input(0).is_map && !node.input(0).is_sequence, ErrorCode::InvalidGraph, "its input must be a map");
  }

  static Tensor blank_row(DataType type, int64_t width) {
    Tensor row(type, {1, width});
    if (type != DataType::String && width != 0) std::memset(row.data(), 0, row.byte_size());
    return row;
  }
};

struct ZipMap final : MapOperator {
  explicit ZipMap(NodeReader& node) : labels(read_labels(node, "classlabels_int64s")) {}

  void infer(Inference& node) const override {
    require(node.input(0).is_float_tensor(), ErrorCode::InvalidGraph, "its input must be a tensor of floats");
    node.set_fact(0, {.type = DataType::Float32, .is_sequence = true, .is_map = true});
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    // The maps share one copy of each, since neither the caller's memory nor the operator's may leave the run.
    const auto scores = std::make_shared<const Tensor>(operands.inputs[0]->tensor().clone());
    const Tensor keys = labels.clone();
    if (scores->shape().empty() || scores->shape().size() > 2 || scores->shape().back() != labels.size())
      fail(ErrorCode::InvalidArgument, "it has {} labels, but its input has shape {}", labels.size(),
           to_string(scores->shape()));
    std::vector<Value> maps;
    maps.reserve(scores->size() / labels.size());
    for (int64_t first = 0; first < scores->size(); first += labels.size())
      maps.emplace_back(
          Map{keys, Tensor::borrow(DataType::Float32, keys.shape(), scores->data<float>() + first, scores)});
    operands.outputs[0] = Value(std::move(maps));
  }

  Tensor labels;
};

struct DictVectorizer final : MapOperator {
  explicit DictVectorizer(NodeReader& node)
      : vocabulary(node.has("string_vocabulary") ? make_vector(node.texts("string_vocabulary"))
                                                 : make_vector(node.integers("int64_vocabulary"))) {}

  void infer(Inference& node) const override {
    require_map(node);
    node.set_shape(0, {1, vocabulary.size()});
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Map& map = operands.inputs[0]->map();
    vocabulary.require_fit(map.keys.type());
    Tensor row = blank_row(map.values.type(), vocabulary.size());
    const std::vector<int64_t> positions = vocabulary.find(map.keys);
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      if (positions[i] < vocabulary.size()) copy_element(map.values, i, row, positions[i]);
    }
    operands.outputs[0] = std::move(row);
  }

  KeyIndex vocabulary;
};

struct CastMap final : MapOperator {
  explicit CastMap(NodeReader& node)
      : width(node.integer("max_map", 1)), is_sparse(node.choice<bool>("map_form", {"DENSE", "SPARSE"})) {
    constexpr DataType kTypes[] = {DataType::Float32, DataType::String, DataType::Int64};
    type = kTypes[node.choice<size_t>("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  }

  void infer(Inference& node) const override {
    require_map(node);
    node.set_type(0, type);
    node.set_shape(0, {1, is_sparse ? Dim(width) : Dim::fresh()});
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Map& map = operands.inputs[0]->map();
    std::map<int64_t, int64_t> ordered;
    int64_t next = 0;
    for (const int64_t key : to_integers(map.keys)) ordered[key] = next++;
    Tensor row = converted(blank_row(DataType::Int64, is_sparse ? width : std::ssize(ordered)), type);
    const Tensor values = converted(map.values, type);
    next = 0;
    for (const auto& [key, position] : ordered) {
      require(!is_sparse || key >= 0, ErrorCode::InvalidArgument, "the key {} is negative", key);
      if (!is_sparse || key < width) copy_element(values, position, row, is_sparse ? key : next++);
    }
    operands.outputs[0] = std::move(row);
  }

  int64_t width;
  bool is_sparse;
  DataType type;
};

constexpr OperatorRow kEncoderOperators[] = {
    in_domain(kMlDomain, {"CastMap", 1, 1, 1, make<CastMap>}),
    in_domain(kMlDomain, {"CategoryMapper", 1, 1, 1, make<Encoder, true>}),
    in_domain(kMlDomain, {"DictVectorizer", 1, 1, 1, make<DictVectorizer>}),
    in_domain(kMlDomain, {"LabelEncoder", 1, 1, 1, make<Encoder, false>}),
    in_domain(kMlDomain, {"OneHotEncoder", 1, 1, 1, make<OneHotEncoder>}),
    in_domain(kMlDomain, {"ZipMap", 1, 1, 1, make<ZipMap>}),
};

}  // namespace
}  // namespace ml

OperatorTable ml_encoder_operators() { return ml::kEncoderOperators; }

}  // namespace turnout
