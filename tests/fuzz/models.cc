#include <random>

#include "onnx/reader.h"
#include "ops/common/convert.h"
#include "targets.h"
#include "tensor/tensor.h"
#include "turnout/session.h"

namespace turnout::fuzz {
namespace {

constexpr int64_t kLargestInput = 1 << 15;

/// Mostly values that are valid as indices and sizes, so that a run gets far; now and then the worst.
Tensor made_up(const ValueInfo& info, int64_t open_size, std::mt19937& random) {
  Shape shape(info.shape ? 0 : random() % 5, open_size);
  for (const Dimension& size : info.shape.value_or(std::vector<Dimension>()))
    shape.push_back(size.size.value_or(open_size));
  if (element_count(shape) > kLargestInput) throw Error(ErrorCode::Fail, "too slow to be worth running");
  constexpr double kValues[] = {0, 1, 2, -1, 0.5, 3, -2, 7, 100, -0x1p31, 0x1p31, 0x1p63, -0x1p63, INFINITY, NAN};
  constexpr size_t kReaches[] = {2, 2, 3, 5, 9, std::size(kValues)};
  const size_t reach = kReaches[random() % std::size(kReaches)];
  Tensor numbers(DataType::Float64, shape);
  for (double& number : numbers.values<double>()) number = kValues[random() % reach];
  Tensor tensor(info.element_type, shape);
  convert_elements(numbers, tensor);
  return tensor;
}

Value made_up_value(const ValueInfo& info, int64_t open_size, std::mt19937& random) {
  if (info.is_optional && random() % 2 == 0) return {};
  if (info.key_type != DataType::Undefined) {
    ValueInfo entries = info;
    entries.shape.emplace(1);
    const Tensor values = made_up(entries, open_size, random);
    entries.element_type = info.key_type;
    return Value(Map{made_up(entries, open_size, random), values});
  }
  if (!info.is_sequence) return made_up(info, open_size, random);
  std::vector<Value> elements(random() % 4);
  for (Value& element : elements) element = made_up(info, open_size, random);
  return Value(std::move(elements));
}

/// So that the sanitizer sees a result that is shorter than it says.
void read_through(const Value& value) {
  if (value.is_tensor()) value.tensor().clone();
  if (!value.is_sequence()) return;
  for (const Value& element : value.sequence()) read_through(element);
}

int steps_left = 0;

void run_at(OptimizationLevel level, Bytes model, std::mt19937& random) {
  const Session session = Session::from_bytes(
      model, {.providers = {{"cpu"}}, .threads = 1, .optimization = level, .log_level = LogLevel::Fatal});
  const auto open_size = static_cast<int64_t>(random() % 5);
  std::vector<Input> inputs;
  for (const ValueInfo& info : session.inputs()) inputs.push_back({info.name, made_up_value(info, open_size, random)});
  // A Loop may rightly be endless.
  steps_left = 500;
  const RunOptions options = {.should_stop = [] { return --steps_left < 0; }};
  for (const Value& output : session.run(inputs, {}, &options)) read_through(output);
}

}  // namespace

void read(Bytes model) { read_model(model); }

void load_and_run(Bytes model) {
  std::mt19937 random(std::hash<std::string_view>()({reinterpret_cast<const char*>(model.data()), model.size()}));
  run_at(random() % 3 == 0 ? OptimizationLevel::None : OptimizationLevel::All, model, random);
}

}  // namespace turnout::fuzz
