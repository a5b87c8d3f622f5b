#include "ops/ml/scores.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "ops/common/checks.h"
#include "ops/common/convert.h"

namespace turnout::ml {
namespace {

// Probit is Winitzki's approximation, which is what ONNX's reference and onnxruntime give.
constexpr double kWinitzki = 0.147;
constexpr double kWinitzkiOffset = 2 / (std::numbers::pi * kWinitzki);
/// SoftmaxZero passes over smaller scores.
constexpr float kNearZero = 1e-7F;

double probit(double probability) {
  const double x = 2 * probability - 1;
  const double logarithm = std::log(1 - x * x);
  const double middle = kWinitzkiOffset + logarithm / 2;
  return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - logarithm / kWinitzki) - middle)), x);
}

Edge* probit(GraphBuilder& g, Edge* probability) {
  const auto times = [&](Edge* y, double factor) { return g.op("Mul", {y, g.real(static_cast<float>(factor))}); };
  Edge* x = g.op("Sub", {times(probability, 2), g.real(1)});
  Edge* logarithm = g.op("Log", {g.op("Sub", {g.real(1), g.op("Mul", {x, x})})});
  Edge* middle = g.op("Add", {times(logarithm, 0.5), g.real(static_cast<float>(kWinitzkiOffset))});
  Edge* root = g.op("Sqrt", {g.op("Sub", {g.op("Mul", {middle, middle}), times(logarithm, 1 / kWinitzki)})});
  return g.op("Mul", {g.op("Sign", {x}), g.op("Sqrt", {times(g.op("Sub", {root, middle}), 2)})});
}

}  // namespace

PostTransform read_post_transform(const NodeReader& node) {
  return node.choice<PostTransform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

void post_transform(PostTransform transform, std::span<double> scores) {
  if (transform == PostTransform::None) return;
  if (transform == PostTransform::Logistic || transform == PostTransform::Probit) {
    for (double& score : scores)
      score = transform == PostTransform::Probit ? probit(score) : 1 / (1 + std::exp(-score));
    return;
  }
  const double largest = *std::max_element(scores.begin(), scores.end());
  double sum = 0;
  for (double& score : scores) {
    const bool is_passed_over = transform == PostTransform::SoftmaxZero && std::abs(score) <= kNearZero;
    sum += score = is_passed_over ? 0 : std::exp(score - largest);
  }
  for (double& score : scores) score /= sum;
}

Edge* post_transform(PostTransform transform, GraphBuilder& g, Edge* scores) {
  if (transform == PostTransform::None) return scores;
  if (transform == PostTransform::Logistic) return g.op("Sigmoid", {scores});
  if (transform == PostTransform::Probit) return probit(g, scores);
  if (transform == PostTransform::SoftmaxZero)
    scores = g.op("Where", {g.op("Greater", {g.op("Abs", {scores}), g.real(kNearZero)}), scores, g.real(-INFINITY)});
  return g.op("Softmax", {scores});
}

Tensor read_labels(const NodeReader& node, std::string_view integer_attribute) {
  const std::vector<std::string> strings = node.texts("classlabels_strings");
  Tensor labels = strings.empty() ? make_vector(node.integers(integer_attribute)) : make_vector(strings);
  require(labels.size() != 0, ErrorCode::InvalidGraph, "it has no class labels");
  return labels;
}

std::vector<double> read_reals(const NodeReader& node, const std::string& name) {
  const std::string tensor_name = name + "_as_tensor";
  const Tensor values =
      converted<double>(node.has(tensor_name) ? node.tensor(tensor_name) : make_vector(node.reals(name)));
  return {values.data<double>(), values.data<double>() + values.size()};
}

Dim sample_count(const Inference& node, int64_t features) {
  require_type(node, 0, Types::Numeric);
  const Dims& shape = node.shape(0);
  const bool fits =
      (shape.size() == 1 || shape.size() == 2) && (!shape.back().is_constant() || shape.back().value() >= features);
  if (!fits)
    fail(ErrorCode::InvalidArgument, "it needs rows of {} features, but its input has shape {}", features,
         to_string(shape));
  return shape.size() == 2 ? shape[0] : 1;
}

Tensor samples_of(const Tensor& input, int64_t begin, int64_t end, DataType type) {
  const int64_t width = input.shape().back();
  const std::byte* first = input.data<std::byte>() + begin * width * static_cast<int64_t>(element_size(input.type()));
  return converted(Tensor::borrow(input.type(), {end - begin, width}, first), type);
}

void copy_element(const Tensor& source, int64_t from, Tensor& target, int64_t to) {
  if (source.type() == DataType::String) {
    target.data<std::string>()[to] = source.data<std::string>()[from];
    return;
  }
  const size_t size = element_size(source.type());
  std::memcpy(target.data<std::byte>() + to * size, source.data<std::byte>() + from * size, size);
}

}  // namespace turnout::ml
