#include "ops/control/control_flow.h"

#include <algorithm>
#include <utility>

#include "ops/common/checks.h"
#include "ops/common/copy.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Infers a region from facts about its own inputs and the node's captures. False if the region cannot run.
bool infer_region(const Inference& node, const Graph& region, std::vector<Fact> inputs) {
  for (size_t i = node.input_count() - node.node().capture_count; i < node.input_count(); ++i) {
    inputs.push_back(without_constant(node.input(i)));
  }
  for (size_t i = 0; i < inputs.size(); ++i) region.inputs()[i]->fact = std::move(inputs[i]);
  infer_graph(region, OnInvalidNode::Defer);
  return std::ranges::none_of(region.outputs(),
                              [](const Edge* edge) { return edge->fact.type == DataType::Undefined; });
}

/// For a region that cannot run: throws the error that infer_region() deferred.
[[noreturn]] void throw_cause(const Graph& region) {
  for (const Node* node : region.nodes()) {
    // Inferring nested regions again would double the time at each level.
    if (node->regions.empty()) infer_node(*node, OnInvalidNode::Throw);
  }
  fail(ErrorCode::InvalidArgument, "its subgraphs cannot run on inputs of these shapes");
}

void require_own_inputs_valid(const Inference& node) {
  for (size_t i = 0; i + node.node().capture_count < node.input_count(); ++i) {
    require(!node.has_input(i) || node.type(i) != DataType::Undefined, ErrorCode::InvalidArgument,
            "input {} cannot be computed", i);
  }
}

void require_same_kind(const Fact& a, const Fact& b, std::string_view what, size_t index) {
  if (a.type == b.type && a.is_sequence == b.is_sequence) return;
  const auto describe = [](const Fact& fact) {
    return fmt::format("a {} of {}", fact.is_sequence ? "sequence" : "tensor", type_name(fact.type));
  };
  fail(ErrorCode::InvalidGraph, "{} {} is {} on one path and {} on another", what, index, describe(a), describe(b));
}

/// What holds for both.
Fact merge(Fact a, const Fact& b) {
  a.is_optional |= b.is_optional;
  if (a.shape != b.shape || a.elements != b.elements) a.elements.reset();
  if (!a.shape || !b.has_rank(a.shape->size())) {
    a.shape.reset();
    return a;
  }
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*a.shape)[axis] = Dim::fresh();
  }
  return a;
}

void append_captures(const DynamicOperands& operands, std::vector<Value>& arguments) {
  for (const Value* capture : operands.inputs.last(operands.capture_count)) arguments.push_back(*capture);
}

/// True if regions nest at least `depth` deep inside this one.
bool nests(const Graph& region, int depth) {
  return depth == 0 || std::ranges::any_of(region.nodes(), [depth](const Node* node) {
           return std::ranges::any_of(node->regions, [depth](const auto& inner) { return nests(*inner, depth - 1); });
         });
}

/// Makes `carried` hold for `next` too. True if that took anything away.
bool widen(Fact& carried, const Fact& initial, const Fact& next) {
  const Fact before = carried;
  carried = merge(carried, next);
  if (carried.shape && before.shape && initial.shape) {
    for (size_t axis = 0; axis < carried.shape->size(); ++axis) {
      // A symbol that replaced the initial size already stands for any size.
      if ((*before.shape)[axis] != (*initial.shape)[axis]) (*carried.shape)[axis] = (*before.shape)[axis];
    }
  }
  return carried.shape != before.shape || carried.is_optional != before.is_optional;
}

constexpr OperatorRow kControlFlowOperators[] = {
    {"If", 1, 1, {1, Arity::kAny}, make<If>},
    {"Loop", 1, {0, Arity::kAny}, {1, Arity::kAny}, make<Loop>},
};

}  // namespace

OperatorTable control_flow_operators() { return kControlFlowOperators; }

If::If(NodeReader& node) {
  for (const std::string_view name : {"then_branch", "else_branch"}) {
    const RegionSignature branch = node.take_region(name);
    require(branch.inputs.empty(), ErrorCode::InvalidGraph, "{} may not have inputs", name);
    require(branch.outputs.size() == node.output_count(), ErrorCode::InvalidGraph,
            "{} has {} outputs, but the node has {}", name, branch.outputs.size(), node.output_count());
  }
}

void If::infer(Inference& node) const {
  const Graph& then_branch = *node.node().regions[0];
  const Graph& else_branch = *node.node().regions[1];
  const bool then_can_run = infer_region(node, then_branch, {});
  const bool else_can_run = infer_region(node, else_branch, {});
  require_own_inputs_valid(node);
  require_type(node, 0, Types::Bool);
  require_scalar(node, 0);
  if (!then_can_run && !else_can_run) throw_cause(then_branch);
  const std::optional<Dims> condition = tracked_elements(node.input(0));
  for (size_t i = 0; i < node.output_count(); ++i) {
    const Fact if_true = without_constant((then_can_run ? then_branch : else_branch).outputs()[i]->fact);
    const Fact if_false = without_constant((else_can_run ? else_branch : then_branch).outputs()[i]->fact);
    require_same_kind(if_true, if_false, "output", i);
    if (condition && condition->front().is_constant()) {
      node.set_fact(i, condition->front() == 0 ? if_false : if_true);
    } else {
      node.set_fact(i, merge(if_true, if_false));
    }
  }
}

void If::evaluate_dynamic(const DynamicOperands& operands) const {
  std::vector<Value> arguments;
  append_captures(operands, arguments);
  const size_t branch = only_integer(operands.inputs[0]->tensor()) != 0 ? 0 : 1;
  std::ranges::move(operands.run_region(branch, std::move(arguments)), operands.outputs.begin());
}

Loop::Loop(NodeReader& node) {
  node.pad_inputs(kFirstCarried);
  carried_count = node.input_count() - kFirstCarried;
  const RegionSignature body = node.take_region("body");
  require(body.inputs.size() == node.input_count(), ErrorCode::InvalidGraph,
          "the body has {} inputs, but needs two and one for each of the {} carried values", body.inputs.size(),
          carried_count);
  require(node.output_count() >= carried_count && body.outputs.size() == node.output_count() + 1,
          ErrorCode::InvalidGraph, "with {} carried values and {} outputs, the body cannot have {} outputs",
          carried_count, node.output_count(), body.outputs.size());
  for (size_t i = kFirstCarried; i < node.input_count(); ++i) {
    require(node.has_input(i), ErrorCode::InvalidGraph, "input {} is required, but is left out", i);
  }
  const auto unit_shape = [](const ValueInfo& input) { return Shape(input.shape && input.shape->size() == 1, 1); };
  counter_shape = unit_shape(body.inputs[0]);
  condition_shape = unit_shape(body.inputs[1]);
  stacked.assign(body.outputs.begin() + 1 + static_cast<std::ptrdiff_t>(carried_count), body.outputs.end());
}

/// Infers the body until the facts about the carried values hold for every iteration. False if it cannot run.
bool Loop::infer_body(const Inference& node, std::vector<Fact>& carried) const {
  const Graph& body = *node.node().regions[0];
  // Each round infers the regions inside again, so where they nest deeply, no round is spent on shapes.
  for (int rounds_left = nests(body, 3) ? 0 : 4;; --rounds_left) {
    std::vector<Fact> inputs = {Fact::of(DataType::Int64, to_dims(counter_shape)),
                                Fact::of(DataType::Bool, to_dims(condition_shape))};
    for (Fact& fact : carried) {
      if (rounds_left == 0) fact.shape.reset();
      inputs.push_back(fact);
    }
    if (!infer_region(node, body, std::move(inputs))) return false;
    bool changed = false;
    for (size_t i = 0; i < carried_count; ++i) {
      const Fact& next = body.outputs()[1 + i]->fact;
      require_same_kind(carried[i], next, "carried value", i);
      changed |= widen(carried[i], node.input(kFirstCarried + i), next);
    }
    if (!changed || rounds_left == 0) return true;
  }
}

/// What a stacked output is after no iteration: the body's declared shape, with 0 for each open size.
Shape Loop::empty_stack_shape(size_t index) const {
  Shape shape = {0};
  for (const Dimension& dimension : stacked[index].shape.value_or(std::vector<Dimension>())) {
    shape.push_back(dimension.size.value_or(0));
  }
  return shape;
}

Fact Loop::stack_fact(size_t index, const Fact& part, bool runs_at_least_once) const {
  const DataType declared = stacked[index].element_type;
  require(part.is_tensor() && (declared == part.type || declared == DataType::Undefined), ErrorCode::InvalidGraph,
          "the body's output '{}' must be a tensor of its declared type", stacked[index].name);
  Fact stack = Fact::of(part.type, part.shape);
  if (!stack.shape) return stack;
  // A symbol may be the body's own, and stand for another size in each iteration.
  for (Dim& size : *stack.shape) size = size.is_constant() ? size : Dim::fresh();
  stack.shape->insert(stack.shape->begin(), Dim::fresh());
  return runs_at_least_once ? stack : merge(stack, Fact::of(part.type, to_dims(empty_stack_shape(index))));
}

void Loop::infer(Inference& node) const {
  require_own_inputs_valid(node);
  require_type(node, 0, Types::Index);
  require_type(node, 1, Types::Bool);
  std::vector<Fact> carried;
  for (size_t i = 0; i < carried_count; ++i) {
    carried.push_back(without_constant(node.input(kFirstCarried + i)));
    carried.back().elements.reset();
  }
  if (!infer_body(node, carried)) throw_cause(*node.node().regions[0]);
  const std::vector<Edge*>& results = node.node().regions[0]->outputs();
  require(results[0]->fact.type == DataType::Bool, ErrorCode::InvalidGraph, "the body's first output must be a bool");
  for (size_t i = 0; i < carried_count; ++i) {
    Fact fact = carried[i];
    fact.is_optional = results[1 + i]->fact.is_optional;
    const std::optional<Dims>& initial = node.input(kFirstCarried + i).shape;
    if (fact.shape && initial) fact = merge(fact, Fact::of(fact.type, initial));
    node.set_fact(i, std::move(fact));
  }
  const auto allows_start = [&](size_t index) {
    if (!node.has_input(index)) return true;
    const std::optional<Dims> value = tracked_elements(node.input(index));
    return value && value->size() == 1 && value->front().is_constant() && value->front().value() > 0;
  };
  for (size_t i = 0; i < stacked.size(); ++i) {
    node.set_fact(carried_count + i,
                  stack_fact(i, results[1 + carried_count + i]->fact, allows_start(0) && allows_start(1)));
  }
}

Tensor Loop::stack(size_t index, const std::vector<Tensor>& parts) const {
  if (parts.empty()) {
    require(stacked[index].element_type != DataType::Undefined, ErrorCode::InvalidGraph,
            "after no iteration, the body's output '{}' needs a declared type", stacked[index].name);
    return {stacked[index].element_type, empty_stack_shape(index)};
  }
  std::vector<const Tensor*> sources;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape()) {
      fail(ErrorCode::InvalidArgument, "the body's output '{}' has shape {} in one iteration and {} in another",
           stacked[index].name, to_string(parts[0].shape()), to_string(part.shape()));
    }
    sources.push_back(&part);
  }
  Shape shape = parts[0].shape();
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor result(parts[0].type(), std::move(shape));
  concatenate(sources, 0, result);
  return result;
}

void Loop::evaluate_dynamic(const DynamicOperands& operands) const {
  const int64_t trips = operands.inputs[0] != nullptr ? only_integer(operands.inputs[0]->tensor()) : INT64_MAX;
  bool goes_on = operands.inputs[1] == nullptr || only_integer(operands.inputs[1]->tensor()) != 0;
  const std::span<Value> carried = operands.outputs.first(carried_count);
  for (size_t i = 0; i < carried_count; ++i) carried[i] = *operands.inputs[kFirstCarried + i];
  const Tensor condition = make_tensor<bool>(condition_shape, {true});
  std::vector<std::vector<Tensor>> parts(stacked.size());
  for (int64_t trip = 0; trip < trips && goes_on; ++trip) {
    std::vector<Value> arguments = {make_tensor<int64_t>(counter_shape, {trip}), condition};
    for (Value& value : carried) arguments.push_back(std::move(value));
    append_captures(operands, arguments);
    std::vector<Value> results = operands.run_region(0, std::move(arguments));
    goes_on = only_integer(results[0].tensor()) != 0;
    for (size_t i = 0; i < carried_count; ++i) carried[i] = std::move(results[1 + i]);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(std::move(results[1 + carried_count + i].tensor()));
  }
  for (size_t i = 0; i < parts.size(); ++i) operands.outputs[carried_count + i] = stack(i, parts[i]);
}

}  // namespace turnout
