#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "turnout/value.h"

namespace turnout::testing {

using Ints = std::vector<int64_t>;
using Setting = std::pair<std::string, std::variant<int64_t, float, std::string, Ints>>;

/// Builds a graph as the reader would, with seeded random inputs for it.
class Builder {
 public:
  explicit Builder(uint64_t seed = 0) : random_(seed) {}

  int64_t between(int64_t low, int64_t high);
  bool chance(double probability);
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// Up to `high`, favouring the sizes round a vector's width; 0 now and then if `may_be_empty`.
  int64_t size(int64_t high, bool may_be_empty = true);
  /// At most about `elements` elements.
  Shape shape(size_t rank, int64_t elements);
  Ints permutation(size_t rank);
  /// Uniform in [-spread, spread].
  Tensor floats(const Shape& shape, float spread = 1);

  /// A graph input of these values. Its sizes are declared or symbolic, at random.
  Edge* input(Tensor values);
  /// Random floats, one of which is sometimes NaN.
  Edge* input(const Shape& shape, float spread = 1);
  /// An input with these facts, and no values.
  Edge* declare(DataType type, Dims shape);
  Edge* constant(Tensor values) { return graph.add_constant(std::move(values)); }
  Edge* weight(const Shape& shape) { return constant(floats(shape)); }
  /// Mostly a constant, and sometimes an input.
  Edge* parameter(const Shape& shape);
  Edge* scalar(float value) { return constant(make_scalar(value)); }
  Edge* ints(const Ints& values) { return constant(make_vector(values)); }

  Edge* op(const std::string& op_type, std::vector<Edge*> inputs, const std::vector<Setting>& settings = {});
  std::vector<Edge*> ops(size_t outputs, const std::string& op_type, std::vector<Edge*> inputs,
                         const std::vector<Setting>& settings = {});
  void output(Edge* edge) { graph.add_output(edge); }

  Graph graph;
  std::vector<Value> inputs;
  int64_t opset = 24;
  /// The size of the terms that make up a result. Rounding errors are relative to this, or to the result if it is
  /// larger.
  double magnitude = 1;

 private:
  std::mt19937_64 random_;
};

/// The operator types of the graph's nodes, in order.
std::vector<std::string> op_types(const Graph& graph);

}  // namespace turnout::testing
