#include "ops/math/comparison.h"

#include <cmath>
#include <functional>

#include "ops/common/broadcast.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/tracking.h"
#include "ops/math/elementwise.h"
#include "ops/registry.h"

namespace turnout {
namespace {

std::optional<Dim> prove_less(const Dim& a, const Dim& b) {
  if ((b - a - 1).is_provably_nonnegative()) return 1;
  if ((a - b).is_provably_nonnegative()) return 0;
  return std::nullopt;
}

void infer_test_of_reals(Inference& node) {
  node.set_type(0, DataType::Bool);
  const bool is_float8 = type_name(node.type(0)).starts_with("float8");
  if (!is_float8) require_type(node, 0, Types::Floating);
  node.set_shape(0, node.shape(0));
}

template <typename Test>
void test_reals(const Operands& operands, const Test& test) {
  with_real_type(operands.input(0).type(), [&]<typename T>(T) {
    const Tensor x = converted<T>(operands.input(0));
    std::transform(x.data<T>(), x.data<T>() + x.size(), operands.output().data<bool>(), test);
  });
}

template <Relation kRelation>
OperatorPtr make_compare(NodeReader& node) {
  return with_old_broadcasting(std::make_shared<const Compare>(kRelation), node, true);
}

constexpr OperatorRow kComparisonOperators[] = {
    {"Equal", 1, 2, 1, make_compare<Relation::Equal>},
    {"Greater", 1, 2, 1, make_compare<Relation::Greater>},
    {"GreaterOrEqual", 12, 2, 1, make_compare<Relation::GreaterOrEqual>},
    {"IsInf", 10, 1, 1, make<IsInf>},
    {"IsNaN", 9, 1, 1, make<IsNaN>},
    {"Less", 1, 2, 1, make_compare<Relation::Less>},
    {"LessOrEqual", 12, 2, 1, make_compare<Relation::LessOrEqual>},
    {"Where", 9, 3, 1, make<Where>},
};

}  // namespace

OperatorTable comparison_operators() { return kComparisonOperators; }

void IsNaN::infer(Inference& node) const { infer_test_of_reals(node); }

void IsNaN::evaluate(const Operands& operands) const {
  test_reals(operands, [](auto x) { return std::isnan(x); });
}

void Where::infer(Inference& node) const {
  node.set_type(0, node.type(1));
  require_type(node, 0, Types::Bool);
  require_same_types(node, 1);
  const Dims shape = broadcast_inputs(node);
  node.set_shape(0, shape);
  std::optional<Dims> chosen = tracked_elements(node.input(0), shape);
  if (!chosen) return;
  const std::optional<Dims> if_true = tracked_elements(node.input(1), shape);
  const std::optional<Dims> if_false = tracked_elements(node.input(2), shape);
  if (!if_true || !if_false) return;
  for (size_t i = 0; i < chosen->size(); ++i) {
    Dim& element = (*chosen)[i];
    if (!element.is_constant()) return;
    element = element == 0 ? (*if_false)[i] : (*if_true)[i];
  }
  node.set_elements(0, std::move(*chosen));
}

void Where::evaluate(const Operands& operands) const {
  const Shape& shape = operands.output().shape();
  std::vector<Strides> strides;
  for (const Tensor* input : operands.inputs) strides.push_back(broadcast_strides(input->shape(), shape));
  const LoopNest nest(shape, strides);
  with_carrier_type(operands.output().type(), [&]<typename T>(const T&) {
    T* next = operands.output().data<T>();
    nest.for_each_row([&](const int64_t* offsets) {
      const bool* condition = operands.input(0).data<bool>() + offsets[0];
      const T* x = operands.input(1).data<T>() + offsets[1];
      const T* y = operands.input(2).data<T>() + offsets[2];
      const int64_t condition_step = nest.strides[0].back();
      const int64_t x_step = nest.strides[1].back();
      const int64_t y_step = nest.strides[2].back();
      const int64_t count = nest.sizes.back();
      T* result = std::exchange(next, next + count);
      for (int64_t i = 0; i < count; ++i) result[i] = condition[i * condition_step] ? x[i * x_step] : y[i * y_step];
    });
  });
}

std::optional<Dim> Compare::prove(const Dim& a, const Dim& b) const {
  if (relation != Relation::Equal) return prove_less(is_mirrored() ? b : a, (is_mirrored() ? a : b) + !is_strict());
  if (a == b) return 1;
  if (prove_less(a, b) == Dim(1) || prove_less(b, a) == Dim(1)) return 0;
  return std::nullopt;
}

void Compare::infer(Inference& node) const {
  node.set_type(0, DataType::Bool);
  if (relation != Relation::Equal) require_type(node, 0, Types::Numeric);
  require_same_types(node, 0);
  const Dims shape = broadcast_inputs(node);
  node.set_shape(0, shape);
  track_pairs(node, shape, [this](const Dim& a, const Dim& b) { return prove(a, b); });
}

void Compare::evaluate(const Operands& operands) const {
  const Tensor& a = operands.input(is_mirrored() ? 1 : 0);
  const Tensor& b = operands.input(is_mirrored() ? 0 : 1);
  Tensor& result = operands.output();
  if (a.type() == DataType::String) return combine<std::string>(a, b, result, std::equal_to());
  with_wide_type(a.type(), [&]<typename T>(T) {
    const Tensor x = converted<T>(a);
    const Tensor y = converted<T>(b);
    if (relation == Relation::Equal) return combine<T>(x, y, result, std::equal_to());
    if (is_strict()) return combine<T>(x, y, result, std::less());
    combine<T>(x, y, result, std::less_equal());
  });
}

IsInf::IsInf(NodeReader& node)
    : detect_negative(node.flag("detect_negative", true)), detect_positive(node.flag("detect_positive", true)) {}

void IsInf::infer(Inference& node) const { infer_test_of_reals(node); }

void IsInf::evaluate(const Operands& operands) const {
  test_reals(operands, [this](auto x) { return std::isinf(x) && (x < 0 ? detect_negative : detect_positive); });
}

}  // namespace turnout
