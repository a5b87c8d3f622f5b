#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/copy.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct DynamicOperator : Operator {
  Traits traits() const override { return {.is_dynamic = true}; }
};

Fact sequence_of(DataType type) {
  Fact fact = Fact::of(type, std::nullopt);
  fact.is_sequence = true;
  return fact;
}

/// Input 0 must be a sequence, or not be one; and every later input a tensor.
void require_kinds(const Inference& node, bool starts_with_sequence) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    const bool wants_sequence = i == 0 && starts_with_sequence;
    require(!node.has_input(i) || node.input(i).is_sequence == wants_sequence, ErrorCode::InvalidGraph,
            "input {} must be a {}", i, wants_sequence ? "sequence" : "tensor");
  }
}

const Value* optional_input(const DynamicOperands& operands, size_t index) {
  return index < operands.inputs.size() ? operands.inputs[index] : nullptr;
}

int64_t position_or(const DynamicOperands& operands, size_t index, int64_t fallback) {
  const Value* position = optional_input(operands, index);
  return position != nullptr ? only_integer(position->tensor()) : fallback;
}

struct SequenceEmpty final : DynamicOperator {
  explicit SequenceEmpty(NodeReader& node) : type(node.data_type("dtype", DataType::Float32)) {}

  void infer(Inference& node) const override { node.set_fact(0, sequence_of(type)); }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    operands.outputs[0] = Value(std::vector<Value>());
  }

  DataType type;
};

struct SequenceConstruct final : DynamicOperator {
  void infer(Inference& node) const override {
    require_kinds(node, false);
    require_same_types(node, 0);
    node.set_fact(0, sequence_of(node.type(0)));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    std::vector<Value> items;
    for (const Value* input : operands.inputs) items.emplace_back(input->tensor());
    operands.outputs[0] = Value(std::move(items));
  }
};

/// Inputs: sequence, tensor, optional position.
struct SequenceInsert final : DynamicOperator {
  void infer(Inference& node) const override {
    require_kinds(node, true);
    require_same_types(node, 0, 1);
    require_type(node, 2, Types::Index);
    node.set_fact(0, sequence_of(node.type(0)));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    std::vector<Value> items = operands.inputs[0]->sequence();
    const int64_t count = std::ssize(items);
    const int64_t position = position_or(operands, 2, count);
    items.emplace(items.begin() + (position == count ? count : normalize_index(position, count)),
                  operands.inputs[1]->tensor());
    operands.outputs[0] = Value(std::move(items));
  }
};

/// Inputs: sequence, optional position.
struct SequenceErase final : DynamicOperator {
  void infer(Inference& node) const override {
    require_kinds(node, true);
    require_type(node, 1, Types::Index);
    node.set_fact(0, sequence_of(node.type(0)));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    std::vector<Value> items = operands.inputs[0]->sequence();
    items.erase(items.begin() + normalize_index(position_or(operands, 1, -1), std::ssize(items)));
    operands.outputs[0] = Value(std::move(items));
  }
};

struct SequenceAt final : DynamicOperator {
  void infer(Inference& node) const override {
    require_kinds(node, true);
    require_type(node, 1, Types::Index);
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const std::vector<Value>& items = operands.inputs[0]->sequence();
    operands.outputs[0] = items[normalize_index(only_integer(operands.inputs[1]->tensor()), std::ssize(items))];
  }
};

struct SequenceLength final : DynamicOperator {
  void infer(Inference& node) const override {
    require_kinds(node, true);
    node.set_fact(0, Fact::of(DataType::Int64, Dims()));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    operands.outputs[0] = make_scalar<int64_t>(std::ssize(operands.inputs[0]->sequence()));
  }
};

struct ConcatFromSequence final : DynamicOperator {
  explicit ConcatFromSequence(NodeReader& node) : axis(node.integer("axis")), adds_axis(node.flag("new_axis")) {}

  void infer(Inference& node) const override { require_kinds(node, true); }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const std::vector<Value>& items = operands.inputs[0]->sequence();
    require(!items.empty(), ErrorCode::InvalidArgument, "the sequence is empty");
    const size_t rank = items[0].tensor().shape().size();
    const size_t joined = normalize_axis(axis, rank + (adds_axis ? 1 : 0));
    // As in Concat, one that adds nothing may have any other sizes.
    const auto adds_nothing = [&](const Value& item) {
      return !adds_axis && item.tensor().shape().size() == rank && item.tensor().shape()[joined] == 0;
    };
    const auto found = std::ranges::find_if_not(items, adds_nothing);
    const Tensor& first = (found != items.end() ? *found : items[0]).tensor();
    require(first.shape().size() == rank, ErrorCode::InvalidArgument, "the shapes {} and {} cannot be joined",
            to_string(items[0].tensor().shape()), to_string(first.shape()));
    Shape shape = first.shape();
    if (adds_axis) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(joined), 0);
    shape[joined] = 0;
    std::vector<const Tensor*> parts;
    for (const Value& item : items) {
      if (adds_nothing(item)) continue;
      const Tensor& part = *parts.emplace_back(&item.tensor());
      Shape expected = first.shape();
      if (!adds_axis && part.shape().size() == expected.size()) expected[joined] = part.shape()[joined];
      if (part.shape() != expected) {
        fail(ErrorCode::InvalidArgument, "the shapes {} and {} cannot be joined", to_string(first.shape()),
             to_string(part.shape()));
      }
      shape[joined] = checked_add(shape[joined], adds_axis ? 1 : expected[joined]);
    }
    Tensor result(first.type(), std::move(shape));
    concatenate(parts, joined, result);
    operands.outputs[0] = std::move(result);
  }

  int64_t axis;
  bool adds_axis;
};

/// Inputs: data, and optionally the size of every part or a list of their sizes.
struct SplitToSequence final : DynamicOperator {
  explicit SplitToSequence(NodeReader& node)
      : axis(node.integer("axis", 0)), drops_axis(!node.flag("keepdims", true) && !node.has_input(1)) {}

  void infer(Inference& node) const override {
    require_kinds(node, false);
    require_type(node, 1, Types::Index);
    node.set_fact(0, sequence_of(node.type(0)));
  }

  static std::vector<int64_t> part_sizes(const Value* given, int64_t total) {
    std::vector<int64_t> sizes;
    if (given != nullptr && !given->tensor().shape().empty()) {
      sizes = to_integers(given->tensor());
      int64_t sum = 0;
      for (const int64_t size : sizes) sum = checked_add(sum, size);
      require_equal(sum, total, "the sum of the parts and the size of the axis");
      return sizes;
    }
    const int64_t size = given != nullptr ? only_integer(given->tensor()) : 1;
    require(size > 0, ErrorCode::InvalidArgument, "the size of a part must be positive, but is {}", size);
    for (int64_t left = total; left > 0; left -= size) sizes.push_back(std::min(size, left));
    return sizes;
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Tensor& data = operands.inputs[0]->tensor();
    const size_t cut = normalize_axis(axis, data.shape().size());
    const std::vector<int64_t> sizes = part_sizes(optional_input(operands, 1), data.shape()[cut]);
    std::vector<Value> items(sizes.size());
    std::vector<Tensor*> parts;
    for (size_t i = 0; i < sizes.size(); ++i) {
      Shape shape = data.shape();
      shape[cut] = sizes[i];
      if (drops_axis) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(cut));
      items[i] = Tensor(data.type(), std::move(shape));
      parts.push_back(&items[i].tensor());
    }
    split(data, cut, parts);
    operands.outputs[0] = Value(std::move(items));
  }

  int64_t axis;
  bool drops_axis;
};

struct MakeOptional final : DynamicOperator {
  explicit MakeOptional(NodeReader& node) {
    if (node.has_input(0)) return;
    const ValueInfo type = node.type("type");
    require(type.element_type != DataType::Undefined, ErrorCode::InvalidGraph, "the type has no element type");
    declared.type = type.element_type;
    declared.is_sequence = type.is_sequence;
  }

  void infer(Inference& node) const override {
    const Fact& content = node.has_input(0) ? node.input(0) : declared;
    node.set_fact(0, {.type = content.type, .is_sequence = content.is_sequence, .is_optional = true});
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    if (const Value* content = optional_input(operands, 0)) operands.outputs[0] = *content;
  }

  Fact declared;
};

struct OptionalHasElement final : DynamicOperator {
  void infer(Inference& node) const override { node.set_fact(0, Fact::of(DataType::Bool, Dims())); }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const Value* value = optional_input(operands, 0);
    operands.outputs[0] = make_scalar(value != nullptr && !value->is_none());
  }
};

struct OptionalGetElement final : DynamicOperator {
  void infer(Inference& node) const override {
    Fact content = node.input(0);
    content.is_optional = false;
    node.set_fact(0, std::move(content));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    require(!operands.inputs[0]->is_none(), ErrorCode::InvalidArgument, "the optional is empty");
    operands.outputs[0] = *operands.inputs[0];
  }
};

constexpr OperatorRow kSequenceOperators[] = {
    {"ConcatFromSequence", 11, 1, 1, make<ConcatFromSequence>},
    {"Optional", 15, {0, 1}, 1, make<MakeOptional>},
    {"OptionalGetElement", 15, 1, 1, make<OptionalGetElement>},
    {"OptionalHasElement", 15, {0, 1}, 1, make<OptionalHasElement>},
    {"SequenceAt", 11, 2, 1, make<SequenceAt>},
    {"SequenceConstruct", 11, {1, Arity::kAny}, 1, make<SequenceConstruct>},
    {"SequenceEmpty", 11, 0, 1, make<SequenceEmpty>},
    {"SequenceErase", 11, {1, 2}, 1, make<SequenceErase>},
    {"SequenceInsert", 11, {2, 3}, 1, make<SequenceInsert>},
    {"SequenceLength", 11, 1, 1, make<SequenceLength>},
    {"SplitToSequence", 11, {1, 2}, 1, make<SplitToSequence>},
};

}  // namespace

OperatorTable sequence_operators() { return kSequenceOperators; }

}  // namespace turnout
