#include "ops/math/cast.h"

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

void infer_cast(Inference& node, DataType to) {
  node.set_type(0, to);
  node.set_shape(0, node.shape(0));
  std::optional<Dims> elements = tracked_elements(node.input(0));
  if (!elements) return;
  for (Dim& element : *elements) {
    if (!fits_type(element, to) || (to == DataType::Bool && !element.is_constant())) return;
    if (to == DataType::Bool) element = element == 0 ? 0 : 1;
  }
  node.set_elements(0, std::move(*elements));
}

void evaluate_cast(const Operands& operands, NarrowRounding rounding) {
  if (is_narrow(operands.output().type())) return to_narrow(operands.input(0), operands.output(), rounding);
  convert_elements(operands.input(0), operands.output());
}

constexpr OperatorRow kCastOperators[] = {
    {"Cast", 6, 1, 1, make<Cast>},
    {"CastLike", 15, 2, 1, make<CastLike>},
};

}  // namespace

OperatorTable cast_operators() { return kCastOperators; }

Cast::Cast(NodeReader& node) : to(node.data_type("to")), rounding(node) {}

void Cast::infer(Inference& node) const { infer_cast(node, to); }

void Cast::evaluate(const Operands& operands) const { evaluate_cast(operands, rounding); }

void CastLike::infer(Inference& node) const { infer_cast(node, node.type(1)); }

void CastLike::evaluate(const Operands& operands) const { evaluate_cast(operands, rounding); }

}  // namespace turnout
