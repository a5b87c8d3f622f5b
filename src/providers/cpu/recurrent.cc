#include "ops/nn/recurrent.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "providers/cpu/gemm_plan.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

using Cell = Recurrent::Cell;
using Operand = ElementProgram::Operand;

// What the gates' programs read: up to four gates' sums, in ONNX's order, then these.
constexpr size_t kState = 4;
constexpr size_t kCandidate = 5;

bool has_usual_form(const Recurrent& op, const Node& node) {
  const size_t per_direction = op.activations.size() / op.directions();
  for (size_t i = 0; i < op.activations.size(); ++i) {
    if (op.activations[i].name != (op.cell != Cell::Rnn && i % per_direction == 0 ? "sigmoid" : "tanh")) return false;
  }
  const auto is_constant = [&node](size_t index) {
    return node.input(index) == nullptr || node.input(index)->is_constant();
  };
  return std::isinf(op.clip) && !op.batch_first && !op.couples_gates && node.input(Recurrent::kPeepholes) == nullptr &&
         node.input(Recurrent::kX)->fact.is_float_tensor() && is_constant(Recurrent::kWeights) &&
         is_constant(Recurrent::kRecurrence) && is_constant(Recurrent::kBias);
}

/// One product covers the inputs of all steps. Each step then adds the state's product, and runs its gates as element
/// programs.
class RecurrentKernel final : public Kernel {
 public:
  RecurrentKernel(const Node& node, const Machine& machine, WeightStore& store)
      : op_(*node.as<Recurrent>()),
        machine_(machine),
        width_(node.input(Recurrent::kWeights)->fact.constant->shape()[2]),
        hidden_(node.input(Recurrent::kRecurrence)->fact.constant->shape()[2]),
        sums_(op_.gates() * hidden_),
        ungated_(op_.cell == Cell::Gru ? 2 * hidden_ : sums_),
        input_layout_(machine.vector, width_, sums_),
        state_layout_(machine.vector, hidden_, ungated_),
        gated_layout_(machine.vector, hidden_, sums_ - ungated_) {
    const Edge* bias = node.input(Recurrent::kBias);
    const Tensor biases = bias != nullptr ? bias->fact.constant->load() : Tensor();
    for (int64_t d = 0; d < op_.directions(); ++d) {
      const auto pack = [&](size_t input, const PanelLayout& layout, int64_t depth, int64_t first_row) {
        return store.pack(node.input(input)->fact.constant, 0, layout.size(), [&](const float* source, float* target) {
          layout.pack({source + (d * sums_ + first_row) * depth, 1, depth}, target);
        });
      };
      Weights& weights = weights_.emplace_back(Weights{pack(Recurrent::kWeights, input_layout_, width_, 0),
                                                       pack(Recurrent::kRecurrence, state_layout_, hidden_, 0),
                                                       pack(Recurrent::kRecurrence, gated_layout_, hidden_, ungated_),
                                                       std::vector<float>(2 * sums_ + machine.vector.lanes)});
      if (bias != nullptr) std::copy_n(biases.data<float>() + 2 * d * sums_, 2 * sums_, weights.biases.begin());
    }
    write_programs();
  }

  std::string_view name() const override { return "recurrent"; }
  bool reads_input(size_t index) const override { return index == Recurrent::kX || index >= Recurrent::kLengths; }

  Launch bind(const Operands& operands) const override {
    const Shape& x = operands.input(Recurrent::kX).shape();
    const int64_t rows = checked_multiply(x[0], x[1]);
    const auto plan = [this](int64_t count, int64_t depth, int64_t columns, int64_t stride) {
      return GemmPlan(machine_, {1, count, columns, {{0, depth}}, depth, stride});
    };
    const auto plans_for = [&](int64_t count) {
      return StepPlans{plan(count, hidden_, ungated_, sums_), plan(count, hidden_, hidden_, hidden_)};
    };
    auto run = [this, operands, inputs = plan(rows, width_, sums_, sums_), whole = plans_for(x[1]),
                single = plans_for(1)](Tensor& scratch) {
      const Shape& shape = operands.input(Recurrent::kX).shape();
      const std::vector<int64_t> lengths =
          Recurrent::sequence_lengths(operands.optional_input(Recurrent::kLengths), shape[1], shape[0]);
      const bool are_equal = std::ranges::count(lengths, shape[0]) == shape[1];
      if (Tensor* all = operands.optional_output(0); all != nullptr && !are_equal)
        std::fill_n(all->data<float>(), all->size(), 0.0F);
      for (int64_t d = 0; d < op_.directions(); ++d) {
        const GemmOperands product = {operands.input(Recurrent::kX).data<float>(), weights_[d].inputs.get(),
                                      weights_[d].biases.data(), 0};
        inputs.run([&product](int64_t /*index*/) { return product; }, scratch.data<float>(), {});
        // Sequences of different lengths go one at a time.
        for (int64_t first = 0; first < (are_equal ? 1 : shape[1]); ++first) {
          run_steps({d, first, are_equal ? shape[1] : 1, lengths[first]}, are_equal ? whole : single, operands,
                    scratch.data<float>());
        }
      }
    };
    return {std::move(run), checked_add(checked_multiply(rows, sums_), checked_multiply(4 * x[1], hidden_))};
  }

 private:
  struct Weights {
    WeightStore::Floats inputs;
    WeightStore::Floats state;
    /// Of a GRU's candidate, which the reset gate acts on.
    WeightStore::Floats gated;
    /// The inputs' and then the state's, padded.
    std::vector<float> biases;
  };
  struct StepPlans {
    GemmPlan state;
    GemmPlan gated;
  };
  /// Neighbouring sequences of one length, in one direction.
  struct Sequences {
    int64_t direction;
    int64_t first;
    int64_t count;
    int64_t length;
  };

  void write_programs() {
    const auto gate = [](ElementProgram& program, size_t index) {
      return program.append({ElementOp::Sigmoid}, Operand::input(index));
    };
    const auto tanh = [](ElementProgram& program, Operand x) { return program.append({ElementOp::Tanh}, x); };
    const Operand state = Operand::input(kState);
    if (op_.cell == Cell::Rnn) {
      tanh(output_, Operand::input(0));
    } else if (op_.cell == Cell::Lstm) {
      const Operand kept = inner_.append({ElementOp::Mul}, gate(inner_, 2), state);
      const Operand input = gate(inner_, 0);
      inner_.append({ElementOp::Add}, kept, inner_.append({ElementOp::Mul}, input, tanh(inner_, Operand::input(3))));
      const Operand output = gate(output_, 1);
      output_.append({ElementOp::Mul}, output, tanh(output_, state));
    } else {
      inner_.append({ElementOp::Mul}, gate(inner_, 1), state);
      Operand recurrent = Operand::input(kCandidate);
      if (op_.linear_before_reset) recurrent = output_.append({ElementOp::Mul}, gate(output_, 1), recurrent);
      const Operand candidate = tanh(output_, output_.append({ElementOp::Add}, Operand::input(2), recurrent));
      const Operand change = output_.append({ElementOp::Sub}, state, candidate);
      output_.append({ElementOp::Add}, candidate, output_.append({ElementOp::Mul}, gate(output_, 0), change));
    }
  }

  void step(const Weights& weights, const StepPlans& plans, int64_t count, float* sums, float* h) const {
    float* c = h + count * hidden_;
    float* reset = c + count * hidden_;
    float* candidate = reset + count * hidden_;
    ElementSource sources[kCandidate + 1];
    for (int64_t gate = 0; gate < op_.gates(); ++gate) sources[gate] = {sums + gate * hidden_, sums_};
    sources[kState] = {op_.cell == Cell::Lstm ? c : h, hidden_};
    sources[kCandidate] = {candidate, hidden_};
    const auto apply = [&](const ElementProgram& program, float* target) {
      program.run(machine_.vector, sources, target, hidden_, count, hidden_);
    };
    const float* biases = weights.biases.data() + sums_;
    plans.state.run(
        [&](int64_t /*index*/) {
          return GemmOperands{h, weights.state.get(), biases, 0};
        },
        sums, {.residual = sums});
    if (op_.cell == Cell::Lstm) apply(inner_, c);
    if (op_.cell == Cell::Gru) {
      if (!op_.linear_before_reset) apply(inner_, reset);
      const GemmOperands product = {op_.linear_before_reset ? h : reset, weights.gated.get(), biases + ungated_, 0};
      plans.gated.run([&product](int64_t /*index*/) { return product; }, candidate, {});
    }
    apply(output_, h);
  }

  void run_steps(const Sequences& sequences, const StepPlans& plans, const Operands& operands, float* sums) const {
    const Shape& x = operands.input(Recurrent::kX).shape();
    const int64_t size = sequences.count * hidden_;
    const int64_t offset = (sequences.direction * x[1] + sequences.first) * hidden_;
    float* h = sums + x[0] * x[1] * sums_;
    for (const int64_t state : {0, 1}) {
      const Tensor* initial = operands.optional_input(Recurrent::kInitialHidden + state);
      initial != nullptr ? std::copy_n(initial->data<float>() + offset, size, h + state * size)
                         : std::fill_n(h + state * size, size, 0.0F);
    }
    const bool is_backwards = sequences.direction == 1 || op_.direction == Recurrent::Direction::Reverse;
    for (int64_t done = 0; done < sequences.length; ++done) {
      const int64_t t = is_backwards ? sequences.length - 1 - done : done;
      step(weights_[sequences.direction], plans, sequences.count, sums + (t * x[1] + sequences.first) * sums_, h);
      if (Tensor* all = operands.optional_output(0))
        std::copy_n(h, size, all->data<float>() + t * op_.directions() * x[1] * hidden_ + offset);
    }
    for (const int64_t state : {0, 1}) {
      if (Tensor* last = operands.optional_output(1 + state))
        std::copy_n(h + state * size, size, last->data<float>() + offset);
    }
  }

  const Recurrent& op_;
  const Machine& machine_;
  int64_t width_;
  int64_t hidden_;
  /// The gates' sums in a step, and how many of them take the state's product as it is.
  int64_t sums_;
  int64_t ungated_;
  PanelLayout input_layout_;
  PanelLayout state_layout_;
  PanelLayout gated_layout_;
  std::vector<Weights> weights_;
  /// The LSTM's next cell state, or the GRU's reset state; and the next hidden state.
  ElementProgram inner_;
  ElementProgram output_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrent_kernel(const Node& node, const Machine& machine, WeightStore& weights) {
  // An output without a shape means that the weights' shapes are wrong, in a branch that cannot run.
  const auto is_inferred = [](const Edge* output) { return output != nullptr && output->fact.shape; };
  if (std::ranges::none_of(node.outputs(), is_inferred) || !has_usual_form(*node.as<Recurrent>(), node)) return nullptr;
  return std::make_unique<RecurrentKernel>(node, machine, weights);
}

}  // namespace turnout::cpu
