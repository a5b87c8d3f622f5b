// Runs a model that takes and gives one float tensor, on an input of ones.

#include <turnout/turnout.h>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: run_model MODEL.onnx\n";
    return 2;
  }
  try {
    const turnout::Session session(argv[1]);

    const turnout::ValueInfo& info = session.inputs().at(0);
    turnout::Shape shape;
    for (const turnout::Dimension& dimension : info.shape.value()) shape.push_back(dimension.size.value_or(1));
    turnout::Tensor input(turnout::DataType::Float32, shape);
    std::ranges::fill(input.values<float>(), 1.0F);

    const std::vector<turnout::Value> outputs = session.run({{info.name, input}});
    for (const float value : outputs.at(0).tensor().values<float>()) std::cout << value << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
