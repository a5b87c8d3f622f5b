// rewrite_model IN OUT NEWEST_OPSET [DATA_FILE]: reads a model, simplifies it and writes it again.

#include <fstream>
#include <iostream>

#include "compile/signature.h"
#include "onnx/writer.h"
#include "passes/simplify.h"

int main(int count, char** arguments) {
  using namespace turnout;
  if (count < 4) return 2;
  try {
    Model model = read_model(std::filesystem::path(arguments[1]));
    auto input = model.graph.inputs().begin();
    for (const auto* declared : {&model.inputs, &model.overridable_initializers}) {
      for (const ValueInfo& info : *declared) (*input++)->fact = input_fact(info);
    }
    simplify(model.graph, OnInvalidNode::Throw);

    WriteOptions options = {.newest_opset = std::stoi(arguments[3])};
    std::ofstream data;
    if (count > 4) {
      data.open(std::filesystem::path(arguments[2]).replace_filename(arguments[4]), std::ios::binary);
      options.store_externally = [&](std::string_view bytes) {
        ExternalPlace place = {arguments[4], data.tellp()};
        data << bytes;
        return place;
      };
    }
    std::ofstream(arguments[2], std::ios::binary) << write_model(std::move(model), options);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
