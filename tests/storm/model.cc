#include "model.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

namespace turnout::testing {
namespace {

using protozero::pbf_writer;

float weight_at(int position) { return static_cast<float>(position * position % 7 - 2); }

void add_node(pbf_writer& graph, const char* op_type, const std::vector<std::string>& inputs, const char* output) {
  pbf_writer node(graph, 1);
  for (const std::string& input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(4, op_type);
}

void add_weight(pbf_writer& graph) {
  pbf_writer tensor(graph, 5);
  tensor.add_int64(1, kStormWidth);
  tensor.add_int64(1, kStormWidth);
  tensor.add_int32(2, 1);
  for (int i = 0; i < kStormWidth * kStormWidth; ++i) tensor.add_float(4, weight_at(i));
  tensor.add_string(8, "w");
}

void declare(pbf_writer& graph, protozero::pbf_tag_type field, const char* name) {
  pbf_writer value(graph, field);
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, 1);
  pbf_writer shape(tensor, 2);
  pbf_writer(shape, 1).add_string(2, "rows");
  pbf_writer(shape, 1).add_int64(1, kStormWidth);
}

void add_graph(pbf_writer& model) {
  pbf_writer graph(model, 7);
  add_node(graph, "MatMul", {"x", "w"}, "a");
  add_node(graph, "Relu", {"a"}, "b");
  add_node(graph, "MatMul", {"b", "w"}, "c");
  add_node(graph, "Relu", {"c"}, "y");
  add_weight(graph);
  declare(graph, 11, "x");
  declare(graph, 12, "y");
}

}  // namespace

std::string storm_model() {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 10);
  add_graph(model);
  pbf_writer(model, 8).add_int64(2, 21);
  return bytes;
}

std::vector<float> storm_answer(std::vector<float> x) {
  for (int layer = 0; layer < 2; ++layer) {
    std::vector<float> y(x.size());
    for (int i = 0; i < std::ssize(y); ++i) {
      const int column = i % kStormWidth;
      for (int k = 0; k < kStormWidth; ++k) y[i] += x[i - column + k] * weight_at(k * kStormWidth + column);
      y[i] = std::max(y[i], 0.0F);
    }
    x = std::move(y);
  }
  return x;
}

}  // namespace turnout::testing
