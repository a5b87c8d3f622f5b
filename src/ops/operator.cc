#include "ops/operator.h"

#include "base/error.h"

namespace turnout {

void Operator::evaluate(const Operands& operands) const {
  require(traits().is_view, ErrorCode::NotImplemented, "this operator has no reference implementation");
  copy_elements(operands.input(0), operands.output());
}

void Operator::evaluate_dynamic(const DynamicOperands& /*operands*/) const {
  fail(ErrorCode::NotImplemented, "this operator takes and gives plain tensors only");
}

}  // namespace turnout
