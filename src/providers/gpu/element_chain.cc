#include "providers/gpu/element_chain.h"

#include <bit>
#include <map>

#include "base/error.h"
#include "ops/common/checks.h"
#include "ops/inference.h"
#include "ops/math/cast.h"
#include "ops/math/elementwise.h"
#include "providers/gpu/binders.h"
#include "providers/gpu/formulas.h"
#include "providers/gpu/sources.h"

namespace turnout::gpu {
namespace {

using Role = ElementChain::Role;

std::string_view stored_type(DataType type) {
  // clang-format off
  switch (type) {
    case DataType::Float32: return "float";
    case DataType::Float16: return "u16";
    case DataType::Int64: return "i64";
    case DataType::Int32: return "int";
    case DataType::Int8: return "i8";
    default: return "u8";
  }
  // clang-format on
}

std::string literal(float value) { return fmt::format("FLOAT_FROM_BITS({:#x}u)", std::bit_cast<uint32_t>(value)); }

bool divides_integers(const Node& node) {
  const auto* op = node.as<Binary>();
  return op != nullptr && !is_floating(node.output()->fact.type) &&
         (op->kind == BinaryKind::Div || op->kind == BinaryKind::Mod || op->kind == BinaryKind::FMod);
}

class ChainWriter {
 public:
  void add(const Node& node) {
    std::string operands[3];
    const std::span<Edge* const> inputs = read_inputs(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) operands[i] = variable_of(inputs[i], i != 0 && node.as<Clip>() != nullptr);
    }
    if (divides_integers(node)) {
      op_->divides_integers = true;
      body_ += fmt::format("  if ({} == 0) REPORT_FAULT(0, 0);\n", operands[1]);
    }
    const auto* unary = node.as<Unary>();
    const std::string expression =
        fmt::format(fmt::runtime(formula_of(node)), operands[0], operands[1], operands[2],
                    literal(unary != nullptr ? unary->alpha : 0), literal(unary != nullptr ? unary->beta : 0));
    op_->result_type = node.output()->fact.type;
    result_ = variables_[{node.output(), false}] = define(op_->result_type, expression);
  }

  GeneratedChain finish() && {
    const std::string store =
        op_->result_type == DataType::Float16
            ? fmt::format("STORE_HALF(ELEMENTS(u16, y), item, {})", result_)
            : fmt::format("ELEMENTS({0}, y)[item] = ({0}){1}", stored_type(op_->result_type), result_);
    op_->source = {"elementwise", "generated",
                   fmt::format("{}\nKERNEL elementwise(TENSOR(y), int count, Nest nest{}{}) {{\n"
                               "  const int item = ITEM;\n  if (item >= count) return;\n{}  {};\n}}\n",
                               scalar_functions(), parameters_, op_->divides_integers ? ", FAULTS" : "", body_, store)};
    return {op_, inputs_};
  }

 private:
  /// Reals stay floats from node to node. Integers are cut to their type's width, and widened again.
  std::string define(DataType type, const std::string& expression) {
    std::string name = fmt::format("v{}", variable_count_++);
    body_ += is_floating(type) ? fmt::format("  const float {} = (float)({});\n", name, expression)
                               : fmt::format("  const i64 {} = ({})({});\n", name, stored_type(type), expression);
    return name;
  }

  std::string variable_of(Edge* edge, bool is_bound) {
    std::string& variable = variables_[{edge, is_bound}];
    if (!variable.empty()) return variable;
    const Role role = is_bound ? Role::Bound : edge->fact.static_size() == 1 ? Role::Single : Role::Strided;
    const std::string name = fmt::format("x{}", inputs_.size());
    inputs_.push_back(edge);
    op_->roles.push_back(role);
    parameters_ += fmt::format(", TENSOR({})", name);
    if (role == Role::Strided) parameters_ += fmt::format(", PerAxis {}_strides", name);
    const std::string index = role == Role::Strided ? fmt::format("offset_of(item, nest, {}_strides)", name) : "0";
    const DataType type = edge->fact.type;
    const std::string elements = fmt::format("ELEMENTS({}, {})", stored_type(type), name);
    if (type == DataType::Float16) return variable = define(type, fmt::format("LOAD_HALF({}, {})", elements, index));
    return variable = define(type, fmt::format("{}[{}]", elements, index));
  }

  std::shared_ptr<ElementChain> op_ = std::make_shared<ElementChain>();
  std::vector<Edge*> inputs_;
  std::map<std::pair<const Edge*, bool>, std::string> variables_;
  size_t variable_count_ = 0;
  std::string parameters_;
  std::string body_;
  std::string result_;
};

[[noreturn]] void throw_division_by_zero(int64_t /*index*/, int64_t /*size*/) {
  fail(ErrorCode::InvalidArgument, "an integer is divided by zero");
}

}  // namespace

std::span<Edge* const> read_inputs(const Node& node) {
  return std::span(node.inputs()).first(node.as<CastLike>() != nullptr ? 1 : node.inputs().size());
}

GeneratedChain generate_chain(std::span<Node* const> members) {
  ChainWriter writer;
  for (const Node* member : members) writer.add(*member);
  return std::move(writer).finish();
}

void ElementChain::infer(Inference& node) const {
  node.set_type(0, result_type);
  Dims shape;
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i] != Role::Strided) require_scalar(node, i);
    if (roles[i] != Role::Bound) shape = broadcast_shapes(shape, node.shape(i));
  }
  node.set_shape(0, std::move(shape));
}

Launch bind_kernel(const ElementChain& op, GpuDevice& device, const Operands& operands) {
  const Tensor& y = operands.output();
  std::vector<Strides> strides;
  for (const Tensor* input : operands.inputs) strides.push_back(broadcast_strides(input->shape(), y.shape()));
  const LoopNest nest(y.shape(), strides);
  Call call(device, op.source, groups_for(y.size()));
  call.tensor(y).integer(y.size()).value(Nest(nest.sizes));
  for (size_t i = 0; i < op.roles.size(); ++i) {
    call.tensor(operands.input(i));
    if (op.roles[i] == Role::Strided) call.value(PerAxis(nest.strides[i]));
  }
  if (op.divides_integers) call.faults(throw_division_by_zero);
  return call.launch();
}

}  // namespace turnout::gpu
