#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "turnout/model_info.h"

namespace turnout {

/// A region's inputs, captures aside, and its outputs, as the file declares them. Any of it may be left undeclared.
struct RegionSignature {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

struct RegionAttribute {
  std::unique_ptr<Graph> graph;
  RegionSignature signature;
};

/// A ValueInfo stands for a type, and std::monostate for a kind of attribute that no operator here takes.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>, ConstantPtr, ValueInfo, RegionAttribute>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

/// A node as the file has it, for an operator's constructor to read and to bring into the newest opset's form.
/// An attribute of the wrong kind, or a missing one that has no fallback, is thrown as InvalidGraph.
class NodeReader {
 public:
  /// `node` is in `graph`, with its inputs and outputs, but with no operator, regions or captures yet.
  NodeReader(Graph& graph, Node& node, int64_t opset, Attributes attributes);

  int64_t opset() const { return opset_; }
  size_t input_count() const { return node_.inputs().size(); }
  size_t output_count() const { return node_.outputs().size(); }
  bool has_input(size_t index) const { return node_.input(index) != nullptr; }
  bool has_output(size_t index) const { return node_.output(index) != nullptr; }
  /// The elements of an input that is a small constant; else null.
  const Tensor* constant_input(size_t index) const;

  bool has(std::string_view name) const { return attributes_.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name) const;
  /// A list that is left out is empty.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  ValueInfo type(std::string_view name) const;
  /// Throws NotImplemented for a type that Turnout lacks.
  DataType data_type(std::string_view name, std::optional<DataType> fallback = {}) const;
  /// The enumerator whose place in `options` the attribute's text has. The first is the default.
  template <typename Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> options) const {
    return static_cast<Enum>(choose(name, options));
  }

  /// Makes the graph in this attribute the node's next region.
  RegionSignature take_region(std::string_view name);

  void set_input(size_t index, Tensor constant);
  /// Turns a list of integers, if the node has it, into the input that later opsets take in its place.
  void move_integers_to_input(std::string_view name, size_t index);
  void move_input(size_t from, size_t to);
  void drop_inputs_from(size_t index);
  /// Lengthens the list of inputs with ones that are left out.
  void pad_inputs(size_t count);

  /// Gives the node its spelling. The attributes cannot be read afterwards.
  void finish(std::string_view domain);

 private:
  template <typename T>
  const T& get(std::string_view name, std::string_view kind) const;
  size_t choose(std::string_view name, std::initializer_list<std::string_view> options) const;

  Graph& graph_;
  Node& node_;
  int64_t opset_;
  Attributes attributes_;
  std::vector<size_t> input_places_;
};

/// The DataType with this ONNX number. Throws NotImplemented if Turnout lacks it, and InvalidGraph if ONNX does.
DataType require_data_type(int64_t number);

}  // namespace turnout
