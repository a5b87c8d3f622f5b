// The columns of a head's state do not depend on each other. So a task takes one panel of them through all tokens, and
// the panel stays in L1.
#include "base/arithmetic.h"
#include "providers/cpu/halves.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

class StatePanel {
 public:
  using enum LinearAttention::Input;

  /// `index` counts the heads of the whole batch.
  StatePanel(const LinearAttention& op, const VectorKernels& vector, const Operands& operands, int64_t index,
             int64_t first_column)
      : op_(op),
        vector_(vector),
        operands_(operands),
        head_(index % op.state_heads),
        depth_(operands.output(1).shape()[2]),
        width_(operands.output(1).shape()[3]),
        first_column_(first_column),
        columns_(std::min(vector.panel_width, width_ - first_column)),
        start_(index * depth_ * width_ + first_column),
        update_(thread_scratch((depth_ + 2) * vector.panel_width + depth_)),
        line_(update_ + vector.panel_width),
        state_(line_ + vector.panel_width),
        factors_(state_ + depth_ * vector.panel_width) {
    // A panel is read in whole vectors.
    std::fill_n(update_, vector.panel_width, 0.0F);
    const Tensor* past = operands.optional_input(Past);
    if (past == nullptr) std::fill_n(state_, depth_ * columns_, 0.0F);
    for (int64_t i = 0; past != nullptr && i < depth_; ++i)
      load_floats(vector, *past, start_ + i * width_, columns_, state_ + i * columns_);
  }

  void advance(int64_t token) {
    if (operands_.optional_input(Decay) != nullptr) decay(token);
    write(token);
    const int64_t readers = op_.output_heads / op_.state_heads;
    for (int64_t reader = head_ * readers; reader < (head_ + 1) * readers; ++reader) {
      read(part(Query, token, reader / (op_.output_heads / op_.query_heads) * depth_, depth_, factors_));
      vector_.map_block({ElementOp::Affine, op_.output_factor(depth_) * pending_},
                        {{line_}, {line_}, line_, 0, 1, columns_});
      store_floats(vector_, line_, columns_, operands_.output(),
                   (token * op_.output_heads + reader) * width_ + first_column_);
    }
  }

  void store() {
    apply_pending();
    for (int64_t i = 0; i < depth_; ++i)
      store_floats(vector_, state_ + i * columns_, columns_, operands_.output(1), start_ + i * width_);
  }

 private:
  /// Costs the state little of a float's range.
  static constexpr float kMaxPending = 0x1p24F;

  int64_t size_of(size_t input) const { return operands_.input(input).shape()[2]; }

  const float* part(size_t input, int64_t token, int64_t first, int64_t count, float* buffer) const {
    return as_floats(vector_, operands_.input(input), token * size_of(input) + first, count, buffer);
  }

  void read(const float* key) { vector_.multiply_vector(key, {state_, columns_, 1}, depth_, columns_, line_); }

  void decay(int64_t token) {
    const int64_t count = size_of(Decay) / op_.state_heads;
    const float* logarithms = part(Decay, token, head_ * count, count, factors_);
    vector_.map_block({ElementOp::Exp}, {{logarithms}, {logarithms}, factors_, 0, 1, count});
    if (count > 1)
      return vector_.map_block({ElementOp::Mul},
                               {{state_, columns_}, {factors_, 1, true}, state_, columns_, depth_, columns_});
    pending_ *= factors_[0];
    if (!(pending_ > 1 / kMaxPending && pending_ < kMaxPending)) apply_pending();
  }

  void apply_pending() {
    if (pending_ != 1)
      vector_.map_block({ElementOp::Affine, pending_}, {{state_}, {state_}, state_, 0, 1, depth_ * columns_});
    pending_ = 1;
  }

  void write(int64_t token) {
    const float* key = part(Key, token, head_ / (op_.state_heads / op_.key_heads) * depth_, depth_, factors_);
    load_floats(vector_, operands_.input(Value), token * size_of(Value) + head_ * width_ + first_column_, columns_,
                update_);
    if (operands_.optional_input(Beta) != nullptr) {
      const float rate = *part(Beta, token, head_ % size_of(Beta), 1, line_);
      read(key);
      for (int64_t j = 0; j < columns_; ++j) update_[j] = rate * (update_[j] - pending_ * line_[j]);
    }
    vector_.map_block({ElementOp::Affine, 1 / pending_}, {{update_}, {update_}, update_, 0, 1, columns_});
    // The outer product is a matrix product of depth one.
    const Segment segment = {0, 1};
    vector_.multiply_panel({.a = key,
                            .a_stride = 1,
                            .segments = {&segment, 1},
                            .panel = update_,
                            .rows = depth_,
                            .columns = columns_,
                            .c = state_,
                            .c_stride = columns_,
                            .addend = state_,
                            .addend_stride = columns_});
  }

  const LinearAttention& op_;
  const VectorKernels& vector_;
  const Operands& operands_;
  int64_t head_;
  int64_t depth_;
  int64_t width_;
  int64_t first_column_;
  int64_t columns_;
  /// Of the panel, in the past and in the present.
  int64_t start_;
  /// A row that is added to the state, and one that is read from it.
  float* update_;
  float* line_;
  float* state_;
  /// One for each row of the state.
  float* factors_;
  /// The true state is `state_` times this. A decay of the whole head then needs no pass over it.
  float pending_ = 1;
};

}  // namespace

Launch bind_kernel(const LinearAttention& op, const Machine& machine, const Operands& operands) {
  const bool takes_types = std::ranges::all_of(
      operands.inputs, [](const Tensor* input) { return input == nullptr || is_float_or_half(input->type()); });
  if (!takes_types || operands.optional_output(2) != nullptr) return Launch::reference(op, operands);
  const Shape& states = operands.output(1).shape();
  const int64_t length = operands.output().shape()[1];
  const int64_t panels = divide_up(states[3], machine.vector.panel_width);
  const int64_t count = states[0] * states[1] * panels;
  const double cost = 2 * kStreamingCost * static_cast<double>((length + 1) * states[2] * machine.vector.panel_width);
  return {[=, &op, &machine](Tensor& /*scratch*/) {
    machine.pool->run_ranges(count, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        StatePanel panel(op, machine.vector, operands, task / panels, task % panels * machine.vector.panel_width);
        const int64_t first_token = task / panels / op.state_heads * length;
        for (int64_t token = first_token; token < first_token + length; ++token) panel.advance(token);
        panel.store();
      }
    });
  }};
}

}  // namespace turnout::cpu
