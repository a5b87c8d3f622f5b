#include <algorithm>

#include "ops/common/checks.h"
#include "ops/region_function_op.h"
#include "ops/registry.h"

namespace turnout {
namespace {

using Edges = std::vector<Edge*>;

Edges joined(Edges first, const Edges& second, size_t from = 0) {
  first.insert(first.end(), second.begin() + static_cast<std::ptrdiff_t>(from), second.end());
  return first;
}

Edges node_inputs(const GraphBuilder& g, size_t first, size_t count) {
  Edges inputs(count);
  for (size_t i = 0; i < count; ++i) inputs[i] = g.input(first + i);
  return inputs;
}

Edge* element_at(GraphBuilder& g, Edge* x, Edge* index, int64_t axis = 0) {
  return g.op("Gather", {x, index}, {{"axis", axis}});
}

/// The largest size along these axes, so that stepping through a shorter one fails.
Edge* longest(GraphBuilder& g, const Edges& parts, const std::vector<int64_t>& axes) {
  Edges sizes;
  for (size_t i = 0; i < parts.size(); ++i)
    sizes.push_back(element_at(g, g.op("Shape", {parts[i]}), g.integer(axes[i])));
  return g.op("Max", sizes);
}

/// Makes the first axis this one, whatever the rank.
Edge* move_first_axis(GraphBuilder& g, Edge* x, int64_t axis) {
  if (axis == 0) return x;
  const int64_t cut = axis == -1 || axis == INT64_MAX ? INT64_MAX : axis + 1;
  Edge* moved = g.size_of(x, 0);
  Edge* before = g.op("Shape", {x}, {{"start", 1}, {"end", cut}});
  Edge* after = g.op("Shape", {x}, {{"start", cut}});
  // Shape clamps an axis that is out of range, and Concat refuses it.
  Edge* checked = g.concat({x}, axis);
  if (x->fact.shape && axis == -GraphBuilder::rank_of(x)) return checked;
  Edge* folded = g.reshape_to(checked, {moved, g.op("ReduceProd", {before}), g.op("ReduceProd", {after})});
  return g.reshape_to(g.transpose(folded, {1, 0, 2}), {before, moved, after});
}

std::vector<int64_t> one_for_each(const NodeReader& node, std::string_view name, size_t count) {
  std::vector<int64_t> values = node.integers(name);
  require(values.empty() || values.size() == count, ErrorCode::InvalidGraph, "'{}' must have {} elements, but has {}",
          name, count, values.size());
  values.resize(count);
  return values;
}

/// Inputs: in opset 8 the optional lengths; then the states, the scanned tensors and the captures.
struct Scan final : RegionFunctionOp {
  explicit Scan(NodeReader& node) : is_batched(node.opset() < 9) {
    const size_t count = node.input_count() - (is_batched ? 1 : 0);
    const int64_t scanned = node.integer("num_scan_inputs");
    require(scanned > 0 && static_cast<size_t>(scanned) <= count, ErrorCode::InvalidGraph,
            "{} of {} inputs cannot be scanned", scanned, count);
    for (size_t i = node.input_count() - count; i < node.input_count(); ++i)
      require(node.has_input(i), ErrorCode::InvalidGraph, "input {} is required, but is left out", i);
    state_count = count - scanned;
    const RegionSignature body = node.take_region("body");
    require(body.inputs.size() == count, ErrorCode::InvalidGraph, "the body has {} inputs, but needs {}",
            body.inputs.size(), count);
    require(node.output_count() >= state_count && body.outputs.size() == node.output_count(), ErrorCode::InvalidGraph,
            "with {} states and {} outputs, the body cannot have {} outputs", state_count, node.output_count(),
            body.outputs.size());
    declared = body.outputs;
    input_axes = one_for_each(node, "scan_input_axes", scanned);
    input_directions = one_for_each(node, is_batched ? "directions" : "scan_input_directions", scanned);
    output_axes = one_for_each(node, "scan_output_axes", declared.size() - state_count);
    output_directions = one_for_each(node, "scan_output_directions", output_axes.size());
  }

  /// `captured` has the scanned tensors, then the captures.
  Edges scan(GraphBuilder& g, Edge* length, const Edges& states, const Edges& captured) const {
    const std::vector<ValueInfo> stacked(declared.begin() + static_cast<std::ptrdiff_t>(state_count), declared.end());
    const auto write_step = [&](GraphBuilder& body, Edge* step, Edges arguments, Edges seen) {
      Edge* backwards = body.op("Sub", {body.op("Sub", {seen.back(), body.integer(1)}), step});
      seen.pop_back();
      for (size_t i = 0; i < input_axes.size(); ++i)
        arguments.push_back(element_at(body, seen[i], input_directions[i] != 0 ? backwards : step, input_axes[i]));
      return body.call_region(0, joined(std::move(arguments), seen, input_axes.size()));
    };
    return g.loop(length, states, joined(captured, {length}), stacked, write_step);
  }

  /// Each element of the batch is scanned alone, and its stacks are filled up with zeros.
  Edges scan_batch(GraphBuilder& g) const {
    const size_t count = state_count + input_axes.size();
    const Edges inputs = node_inputs(g, 1, count);
    Edge* batch = longest(g, inputs, std::vector<int64_t>(count, 0));
    Edge* most = longest(g, joined({}, inputs, state_count), std::vector<int64_t>(input_axes.size(), 1));
    Edge* lengths = g.input(0) != nullptr ? g.input(0) : g.op("Expand", {most, g.reshape(batch, {1})});
    const auto write_element = [&](GraphBuilder& body, Edge* element, const Edges&, Edges seen) {
      Edge* length = element_at(body, seen[0], element);
      Edge* pads = body.concat({body.integers({0}), body.reshape(body.op("Sub", {seen[1], length}), {1})}, 0);
      seen.erase(seen.begin(), seen.begin() + 2);
      for (size_t i = 0; i < count; ++i) seen[i] = element_at(body, seen[i], element);
      const Edges states(seen.begin(), seen.begin() + static_cast<std::ptrdiff_t>(state_count));
      Edges results = scan(body, length, states, joined({}, seen, state_count));
      for (size_t i = state_count; i < results.size(); ++i)
        results[i] = body.op("Pad", {results[i], pads, nullptr, body.integers({0})});
      return results;
    };
    std::vector<ValueInfo> stacked = declared;
    for (size_t i = state_count; i < stacked.size(); ++i) {
      if (auto& shape = stacked[i].shape) shape->insert(shape->begin(), Dimension());
    }
    return g.loop(batch, {}, joined(joined({lengths, most}, inputs), g.captures()), stacked, write_element);
  }

  Edges expand(GraphBuilder& g) const override {
    if (is_batched) return scan_batch(g);
    const Edges scanned = node_inputs(g, state_count, input_axes.size());
    Edges results =
        scan(g, longest(g, scanned, input_axes), node_inputs(g, 0, state_count), joined(scanned, g.captures()));
    for (size_t i = 0; i < output_axes.size(); ++i) {
      Edge*& stack = results[state_count + i];
      if (output_directions[i] != 0) stack = g.slice(stack, 0, -1, INT64_MIN, -1);
      stack = move_first_axis(g, stack, output_axes[i]);
    }
    return results;
  }

  bool is_batched;
  size_t state_count = 0;
  std::vector<ValueInfo> declared;
  std::vector<int64_t> input_axes;
  std::vector<int64_t> input_directions;
  std::vector<int64_t> output_axes;
  std::vector<int64_t> output_directions;
};

/// Inputs: a sequence, further sequences and tensors, the captures.
struct SequenceMap final : RegionFunctionOp {
  explicit SequenceMap(NodeReader& node) : own_inputs(node.input_count()) {
    const RegionSignature body = node.take_region("body");
    require(body.inputs.size() == own_inputs && body.outputs.size() == node.output_count(), ErrorCode::InvalidGraph,
            "the body must have {} inputs and {} outputs, as the node has", own_inputs, node.output_count());
    for (const ValueInfo& output : body.outputs) {
      require(output.element_type != DataType::Undefined, ErrorCode::InvalidGraph,
              "the body's output '{}' needs a declared type", output.name);
      types.push_back(output.element_type);
    }
  }

  Edges expand(GraphBuilder& g) const override {
    const Edges inputs = node_inputs(g, 0, own_inputs);
    require(inputs[0]->fact.is_sequence, ErrorCode::InvalidGraph, "input 0 must be a sequence");
    Edges lengths;
    for (Edge* input : inputs) {
      if (input->fact.is_sequence) lengths.push_back(g.op("SequenceLength", {input}));
    }
    Edges empties;
    for (const DataType type : types)
      empties.push_back(g.op("SequenceEmpty", {}, {{"dtype", static_cast<int64_t>(type)}}));
    const auto write_step = [&](GraphBuilder& body, Edge* step, Edges sequences, Edges seen) {
      for (size_t i = 0; i < own_inputs; ++i) {
        if (inputs[i]->fact.is_sequence) seen[i] = body.op("SequenceAt", {seen[i], step});
      }
      const Edges results = body.call_region(0, seen);
      for (size_t i = 0; i < results.size(); ++i) sequences[i] = body.op("SequenceInsert", {sequences[i], results[i]});
      return sequences;
    };
    return g.loop(g.op("Max", lengths), empties, joined(inputs, g.captures()), {}, write_step);
  }

  size_t own_inputs;
  std::vector<DataType> types;
};

constexpr OperatorRow kScanOperators[] = {
    {"Scan", 8, {0, Arity::kAny}, {1, Arity::kAny}, make<Scan>, 8},
    {"Scan", 9, {1, Arity::kAny}, {1, Arity::kAny}, make<Scan>},
    {"SequenceMap", 17, {1, Arity::kAny}, {1, Arity::kAny}, make<SequenceMap>},
};

}  // namespace

OperatorTable scan_operators() { return kScanOperators; }

}  // namespace turnout
