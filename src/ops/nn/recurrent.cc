#include "ops/nn/recurrent.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/common/scalar_math.h"
#include "ops/math/elementwise.h"
#include "ops/registry.h"

namespace turnout {
namespace {

using Cell = Recurrent::Cell;
using Direction = Recurrent::Direction;
using Activation = Recurrent::Activation;

constexpr Activation kActivations[] = {
    {"sigmoid", UnaryKind::Sigmoid},
    {"tanh", UnaryKind::Tanh},
    {"relu", UnaryKind::Relu},
    {"affine", std::nullopt, 1.0F, 0.0F},
    {"leakyrelu", UnaryKind::LeakyRelu, 0.01F},
    {"thresholdedrelu", UnaryKind::ThresholdedRelu, 1.0F},
    {"scaledtanh", UnaryKind::Tanh, 1.0F, 1.0F},
    {"hardsigmoid", UnaryKind::HardSigmoid, 0.2F, 0.5F},
    {"elu", UnaryKind::Elu, 1.0F},
    {"softsign", UnaryKind::Softsign},
    {"softplus", UnaryKind::Softplus},
};

std::vector<Activation> read_activations(const NodeReader& node, Cell cell, size_t directions) {
  const std::vector<std::string> defaults[] = {{"tanh"}, {"sigmoid", "tanh"}, {"sigmoid", "tanh", "tanh"}};
  const std::vector<std::string>& usual = defaults[static_cast<size_t>(cell)];
  std::vector<std::string> names = node.texts("activations");
  for (size_t d = 0; d < directions && !node.has("activations"); ++d)
    names.insert(names.end(), usual.begin(), usual.end());
  require(names.size() >= directions * usual.size(), ErrorCode::InvalidGraph,
          "{} activations are needed, but {} are listed", directions * usual.size(), names.size());
  names.resize(directions * usual.size());
  // Each function that takes an alpha or a beta uses up the next one.
  std::vector<float> alphas = node.reals("activation_alpha");
  std::vector<float> betas = node.reals("activation_beta");
  const auto take = [](std::vector<float>& list, std::optional<float>& parameter) {
    if (!parameter || list.empty()) return;
    parameter = list.front();
    list.erase(list.begin());
  };
  std::vector<Activation> activations;
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* known = std::ranges::find(kActivations, name, &Activation::name);
    require(known != std::end(kActivations), ErrorCode::InvalidGraph, "'{}' is not an activation function", name);
    take(alphas, activations.emplace_back(*known).alpha);
    take(betas, activations.back().beta);
  }
  return activations;
}

/// The weights of one direction, and the arithmetic of one step.
template <typename T>
class Stepper {
 public:
  Stepper(const Recurrent& op, std::span<const Tensor> inputs, int64_t direction)
      : op_(op),
        width_(inputs[Recurrent::kX].shape()[2]),
        hidden_(inputs[Recurrent::kRecurrence].shape()[2]),
        rows_(op.gates() * hidden_),
        weights_(inputs[Recurrent::kWeights].data<T>() + direction * rows_ * width_),
        recurrence_(inputs[Recurrent::kRecurrence].data<T>() + direction * rows_ * hidden_),
        bias_(inputs[Recurrent::kBias].data<T>() + direction * 2 * rows_),
        peepholes_(inputs[Recurrent::kPeepholes].size() != 0
                       ? inputs[Recurrent::kPeepholes].data<T>() + direction * 3 * hidden_
                       : nullptr),
        activations_(op.activations.data() + direction * std::ssize(op.activations) / op.directions()),
        sums_(rows_),
        reset_state_(hidden_) {}

  /// Moves the hidden state `h` and the cell state `c` on by the input `x`.
  void step(const T* x, T* h, T* c) {
    for (int64_t row = 0; row < rows_; ++row) sums_[row] = dot_product(weights_ + row * width_, x, width_) + bias_[row];
    const int64_t ungated_rows = op_.cell == Cell::Gru ? 2 * hidden_ : rows_;
    for (int64_t row = 0; row < ungated_rows; ++row) sums_[row] += recur(row, h);
    if (op_.cell == Cell::Lstm) return finish_lstm(h, c);
    if (op_.cell == Cell::Gru) return finish_gru(h);
    std::ranges::copy(activate(0, 0), h);
  }

 private:
  double recur(int64_t row, const T* state) const {
    return dot_product(recurrence_ + row * hidden_, state, hidden_) + bias_[rows_ + row];
  }

  std::span<double> sums_of(int64_t gate) { return std::span(sums_).subspan(gate * hidden_, hidden_); }

  std::span<double> activate(int64_t gate, size_t function) {
    for (double& sum : sums_of(gate)) sum = std::clamp<double>(sum, -op_.clip, op_.clip);
    activations_[function].apply(sums_of(gate));
    return sums_of(gate);
  }

  std::span<double> peep_and_activate(int64_t gate, const T* c) {
    for (int64_t j = 0; peepholes_ != nullptr && j < hidden_; ++j)
      sums_of(gate)[j] += peepholes_[gate * hidden_ + j] * c[j];
    return activate(gate, 0);
  }

  void finish_lstm(T* h, T* c) {
    const std::span<double> input = peep_and_activate(0, c);
    const std::span<double> forget = peep_and_activate(2, c);
    const std::span<double> candidate = activate(3, 1);
    for (int64_t j = 0; j < hidden_; ++j) {
      candidate[j] = (op_.couples_gates ? 1 - input[j] : forget[j]) * c[j] + input[j] * candidate[j];
      c[j] = static_cast<T>(candidate[j]);
    }
    const std::span<double> output = peep_and_activate(1, c);
    activations_[2].apply(candidate);
    for (int64_t j = 0; j < hidden_; ++j) h[j] = static_cast<T>(output[j] * candidate[j]);
  }

  void finish_gru(T* h) {
    const std::span<double> update = activate(0, 0);
    const std::span<double> reset = activate(1, 0);
    for (int64_t j = 0; j < hidden_; ++j) reset_state_[j] = static_cast<T>(reset[j] * h[j]);
    for (int64_t j = 0, row = 2 * hidden_; j < hidden_; ++j, ++row) {
      sums_[row] += op_.linear_before_reset ? reset[j] * recur(row, h) : recur(row, reset_state_.data());
    }
    const std::span<double> candidate = activate(2, 1);
    for (int64_t j = 0; j < hidden_; ++j) h[j] = static_cast<T>((1 - update[j]) * candidate[j] + update[j] * h[j]);
  }

  const Recurrent& op_;
  int64_t width_;
  int64_t hidden_;
  int64_t rows_;
  const T* weights_;
  const T* recurrence_;
  const T* bias_;
  const T* peepholes_;
  const Activation* activations_;
  std::vector<double> sums_;
  std::vector<T> reset_state_;
};

template <typename T>
void run_sequences(const Recurrent& op, const Operands& operands) {
  const Shape& x_shape = operands.input(Recurrent::kX).shape();
  const int64_t steps = x_shape[op.batch_first ? 1 : 0];
  const int64_t batch = x_shape[op.batch_first ? 0 : 1];
  const int64_t hidden = operands.input(Recurrent::kRecurrence).shape()[2];
  const int64_t count = op.directions();
  const std::vector<int64_t> lengths =
      Recurrent::sequence_lengths(operands.optional_input(Recurrent::kLengths), batch, steps);

  std::array<Tensor, Recurrent::kPeepholes + 1> inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i != Recurrent::kLengths && operands.optional_input(i) != nullptr) inputs[i] = converted<T>(operands.input(i));
  }
  const auto or_zeros = [&](size_t index, int64_t size) {
    return inputs[index].size() != 0 ? inputs[index].clone() : zeros(kDataTypeOf<T>, {size});
  };
  inputs[Recurrent::kBias] = or_zeros(Recurrent::kBias, count * 2 * op.gates() * hidden);
  Tensor all = zeros(kDataTypeOf<T>, {steps, count, batch, hidden});
  Tensor last_hidden = or_zeros(Recurrent::kInitialHidden, count * batch * hidden);
  Tensor last_cell = or_zeros(Recurrent::kInitialCell, count * batch * hidden);

  for (int64_t d = 0; d < count; ++d) {
    Stepper<T> stepper(op, inputs, d);
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t state = (op.batch_first ? b * count + d : d * batch + b) * hidden;
      T* h = last_hidden.data<T>() + state;
      for (int64_t done = 0; done < lengths[b]; ++done) {
        const int64_t t = d == 1 || op.direction == Direction::Reverse ? lengths[b] - 1 - done : done;
        const int64_t row = op.batch_first ? b * steps + t : t * batch + b;
        stepper.step(inputs[Recurrent::kX].data<T>() + row * x_shape[2], h, last_cell.data<T>() + state);
        std::copy_n(h, hidden,
                    all.data<T>() + (op.batch_first ? row * count + d : (t * count + d) * batch + b) * hidden);
      }
    }
  }
  const std::array results = {&all, &last_hidden, &last_cell};
  for (size_t i = 0; i < results.size(); ++i) {
    if (Tensor* output = operands.optional_output(i)) convert_elements(*results[i], *output);
  }
}

constexpr OperatorRow kRecurrentOperators[] = {
    {"GRU", 1, {3, 6}, {0, 2}, make<Recurrent, Cell::Gru>},
    {"LSTM", 1, {3, 8}, {0, 3}, make<Recurrent, Cell::Lstm>},
    {"RNN", 1, {3, 6}, {0, 2}, make<Recurrent, Cell::Rnn>},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

void Recurrent::Activation::apply(std::span<double> values) const {
  const double a = alpha.value_or(1);
  const double b = beta.value_or(0);
  if (!kind) {
    for (double& value : values) value = a * value + b;
  } else if (kind == UnaryKind::Tanh) {
    for (double& value : values) value = a * std::tanh(beta ? b * value : value);
  } else {
    Unary(*kind, alpha.value_or(0), beta.value_or(0)).apply(values);
  }
}

Recurrent::Recurrent(NodeReader& node, Cell cell)
    : cell(cell),
      direction(node.choice<Direction>("direction", {"forward", "reverse", "bidirectional"})),
      activations(read_activations(node, cell, directions())),
      clip(node.real("clip", std::numeric_limits<float>::infinity())),
      batch_first(node.flag("layout")),
      couples_gates(node.flag("input_forget")),
      linear_before_reset(node.flag("linear_before_reset")) {
  if (node.has("hidden_size")) hidden_size = node.integer("hidden_size");
  require(clip >= 0, ErrorCode::InvalidGraph, "clip may not be negative");
}

void Recurrent::infer(Inference& node) const {
  require_type(node, kX, Types::Floating);
  require_type(node, kLengths, Types::Index);
  for (size_t i = kWeights; i < node.input_count(); ++i) {
    require(i == kLengths || !node.has_input(i) || node.type(i) == node.type(kX), ErrorCode::InvalidGraph,
            "input {} must have the type of input 0", i);
  }
  const Dims x = node.shape_of_rank(kX, 3);
  const Dim& steps = x[batch_first ? 1 : 0];
  const Dim& batch = x[batch_first ? 0 : 1];
  const Dim hidden = hidden_size ? Dim(*hidden_size) : node.shape_of_rank(kRecurrence, 3)[2];
  const Dim count = directions();
  const Dims state = batch_first ? Dims{batch, count, hidden} : Dims{count, batch, hidden};
  require_shape(node, kWeights, {count, hidden * gates(), x[2]});
  require_shape(node, kRecurrence, {count, hidden * gates(), hidden});
  require_shape(node, kBias, {count, hidden * (2 * gates())});
  require_shape(node, kLengths, {batch});
  require_shape(node, kInitialHidden, state);
  require_shape(node, kInitialCell, state);
  require_shape(node, kPeepholes, {count, hidden * 3});
  node.set_shape(0, batch_first ? Dims{batch, steps, count, hidden} : Dims{steps, count, batch, hidden});
  node.set_shape(1, state);
  node.set_shape(2, state);
}

std::vector<int64_t> Recurrent::sequence_lengths(const Tensor* given, int64_t batch, int64_t steps) {
  std::vector<int64_t> lengths = given != nullptr ? to_integers(*given) : std::vector<int64_t>(batch, steps);
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= steps, ErrorCode::InvalidArgument,
            "a sequence has length {}, but the input has {} steps", length, steps);
  }
  return lengths;
}

void Recurrent::evaluate(const Operands& operands) const {
  with_real_type(operands.input(kX).type(), [&]<typename T>(T) { run_sequences<T>(*this, operands); });
}

}  // namespace turnout
