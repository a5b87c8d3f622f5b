#pragma once

#include <optional>
#include <string_view>

#include "ops/math/elementwise.h"

namespace turnout {

/// RNN, GRU and LSTM. Outputs, all optional: every hidden state, the last one, and the LSTM's last cell state.
struct Recurrent final : Operator {
  enum class Cell { Rnn, Gru, Lstm };
  enum class Direction { Forward, Reverse, Bidirectional };
  enum Input : size_t { kX, kWeights, kRecurrence, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

  struct Activation {
    std::string_view name;
    /// Absent for the plain alpha * x + beta.
    std::optional<UnaryKind> kind;
    /// Absent where the function takes none.
    std::optional<float> alpha = {};
    std::optional<float> beta = {};

    void apply(std::span<double> values) const;
  };

  Recurrent(NodeReader& node, Cell cell);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  int64_t directions() const { return direction == Direction::Bidirectional ? 2 : 1; }
  int64_t gates() const { return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1; }
  /// The checked input, or with none, `steps` for each of the batch.
  static std::vector<int64_t> sequence_lengths(const Tensor* given, int64_t batch, int64_t steps);

  Cell cell;
  Direction direction;
  std::vector<Activation> activations;
  float clip;
  bool batch_first;
  bool couples_gates;
  bool linear_before_reset;
  std::optional<int64_t> hidden_size;
};

}  // namespace turnout
