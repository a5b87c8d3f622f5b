// Sorts the tokens by expert, so that each chosen expert's weights are read once, by one product for each layer.
#include "providers/cpu/experts/mixture_kernel.h"

#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/attention/fused.h"
#include "ops/inference.h"
#include "providers/cpu/experts/expert_layer.h"
#include "providers/cpu/halves.h"

namespace turnout::cpu {
namespace {

using Gating = MixtureOfExperts::Gating;

/// Its inputs are the gate and the linear half.
ElementProgram activation_of(const MixtureOfExperts& op) {
  using enum MixtureOfExperts::Activation;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  ElementProgram program;
  auto gate = ElementProgram::Operand::input(0);
  auto linear = ElementProgram::Operand::input(1);
  if (op.activation == SwiGlu) {
    gate = program.append({ElementOp::Swish, op.alpha}, program.append({ElementOp::Clamp, -kInfinity, op.limit}, gate));
    linear = program.append({ElementOp::Affine, 1, op.beta},
                            program.append({ElementOp::Clamp, -op.limit, op.limit}, linear));
  }
  if (op.activation == Relu) gate = program.append({ElementOp::Clamp, 0, kInfinity}, gate);
  if (op.activation == Gelu) gate = program.append({ElementOp::GeluTanh}, gate);
  if (op.activation == Silu) gate = program.append({ElementOp::Swish, 1}, gate);
  if (op.activation == Identity) gate = program.append({ElementOp::Affine, 1, 0}, gate);
  if (op.gating != Gating::None) program.append({ElementOp::Mul}, gate, linear);
  return program;
}

/// One run's routes, sorted by expert. Each that counts has a row.
struct Dispatch {
  int64_t rows_of(int64_t expert) const { return first_rows[expert + 1] - first_rows[expert]; }

  std::vector<MixtureOfExperts::Route> routes;
  /// For each expert, and one for the end.
  std::vector<int64_t> first_rows;
  std::vector<int64_t> row_of_route;
  std::vector<int64_t> token_of_row;
};

class MixtureKernel final : public Kernel {
 public:
  MixtureKernel(const Node& node, int64_t hidden_size, const Machine& machine, WeightStore& store)
      : op_(*node.as<MixtureOfExperts>()),
        machine_(machine),
        activation_(activation_of(op_)),
        hidden_size_(hidden_size) {
    const Shape fc2 = node.input(op_.layers[MixtureOfExperts::kFc2].weights)->fact.constant->shape();
    experts_ = fc2[0];
    inner_size_ = op_.layer_shape(MixtureOfExperts::kFc2, hidden_size, fc2).depth;
    for (size_t i = 0; i < op_.layer_count(); ++i)
      layers_.emplace_back(node, i, op_.layer_shape(i, hidden_size, fc2), machine, store);
  }

  std::string_view name() const override { return "mixture of experts"; }

  bool reads_input(size_t index) const override {
    return index <= MixtureOfExperts::kLogits || index == MixtureOfExperts::kRouterWeights;
  }

  Launch bind(const Operands& operands) const override {
    require_equal(operands.output().shape().back(), hidden_size_, "the hidden sizes of the input and of the weights");
    const auto run = [this, operands](Tensor& scratch) {
      const Dispatch dispatch = route(operands);
      run_experts(dispatch, operands.input(MixtureOfExperts::kX), scratch.data<float>());
      combine(dispatch, scratch.data<float>(), operands.output());
    };
    return {run, checked_multiply(operands.output().size(), op_.top_k)};
  }

 private:
  Dispatch route(const Operands& operands) const {
    const Tensor& logits = operands.input(MixtureOfExperts::kLogits);
    const Tensor* given = operands.optional_input(MixtureOfExperts::kRouterWeights);
    const int64_t tokens = logits.shape()[0];
    Dispatch dispatch;
    dispatch.routes.resize(tokens * op_.top_k);
    machine_.pool->run_ranges(tokens, 4 * static_cast<double>(experts_), [&](int64_t begin, int64_t end) {
      float* buffer = thread_scratch(2 * experts_);
      for (int64_t token = begin; token < end; ++token) {
        const auto row = [&](const Tensor& all, float* target) {
          return as_floats(machine_.vector, all, token * experts_, experts_, target);
        };
        op_.route({row(logits, buffer), static_cast<size_t>(experts_)},
                  given != nullptr ? row(*given, buffer + experts_) : nullptr, &dispatch.routes[token * op_.top_k]);
      }
    });
    dispatch.first_rows.resize(experts_ + 1);
    for (const auto& route : dispatch.routes) dispatch.first_rows[route.expert + 1] += route.counts() ? 1 : 0;
    std::partial_sum(dispatch.first_rows.begin(), dispatch.first_rows.end(), dispatch.first_rows.begin());
    std::vector<int64_t> next_rows = dispatch.first_rows;
    dispatch.row_of_route.resize(dispatch.routes.size());
    dispatch.token_of_row.resize(dispatch.first_rows.back());
    for (int64_t i = 0; i < std::ssize(dispatch.routes); ++i) {
      if (!dispatch.routes[i].counts()) continue;
      dispatch.row_of_route[i] = next_rows[dispatch.routes[i].expert]++;
      dispatch.token_of_row[dispatch.row_of_route[i]] = i / op_.top_k;
    }
    return dispatch;
  }

  /// An expert with a large share of the work gets all threads. The others get one each, which spares them the waits
  /// between their layers.
  void run_experts(const Dispatch& dispatch, const Tensor& x, float* results) const {
    // To fetch an expert's weights takes as long as to multiply this many rows.
    constexpr int64_t kFetchRows = 8;
    constexpr int64_t kMinTasksPerThread = 6;
    const auto work_of = [&](int64_t expert) {
      return dispatch.rows_of(expert) != 0 ? dispatch.rows_of(expert) + kFetchRows : 0;
    };
    const auto run = [&](int64_t expert) {
      const int64_t first = dispatch.first_rows[expert];
      run_expert(expert, x, std::span(dispatch.token_of_row).subspan(first, dispatch.rows_of(expert)),
                 results + first * hidden_size_);
    };
    int64_t work = 0;
    for (int64_t expert = 0; expert < experts_; ++expert) work += work_of(expert);
    std::vector<int64_t> small;
    for (int64_t expert = 0; expert < experts_; ++expert) {
      if (work_of(expert) * kMinTasksPerThread * machine_.pool->threads() > work) {
        run(expert);
      } else if (work_of(expert) != 0) {
        small.push_back(expert);
      }
    }
    machine_.pool->run(std::ssize(small), [&](int64_t task) { run(small[task]); });
  }

  /// `results` first holds the tokens' rows of `x`.
  void run_expert(int64_t expert, const Tensor& x, std::span<const int64_t> tokens, float* results) const {
    const int64_t rows = std::ssize(tokens);
    machine_.pool->run_ranges(
        rows, kStreamingCost * static_cast<double>(hidden_size_), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row)
            load_floats(machine_.vector, x, tokens[row] * hidden_size_, hidden_size_, results + row * hidden_size_);
        });
    const int64_t width = layers_[MixtureOfExperts::kFc1].columns();
    Tensor memory(DataType::Float32, {rows, width + inner_size_});
    float* first = memory.data<float>();
    float* inner = first + rows * width;
    layers_[MixtureOfExperts::kFc1].multiply(expert, results, rows, first);
    if (op_.gating == Gating::Separate) layers_[MixtureOfExperts::kFc3].multiply(expert, results, rows, inner);
    machine_.pool->run_ranges(rows, activation_.cost() * static_cast<double>(width), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) activate(first + row * width, inner + row * inner_size_);
    });
    layers_[MixtureOfExperts::kFc2].multiply(expert, inner, rows, results);
  }

  /// From a row of fc1's result into `inner`, which holds fc3's if there is one.
  void activate(const float* first, float* inner) const {
    ElementSource halves[] = {{first}, {op_.gating == Gating::Concatenated ? first + inner_size_ : inner}};
    if (op_.gating == Gating::Interleaved) {
      float* gates = thread_scratch(inner_size_);
      for (int64_t i = 0; i < inner_size_; ++i) {
        gates[i] = first[2 * i];
        inner[i] = first[2 * i + 1];
      }
      halves[0].data = gates;
    }
    activation_.run(machine_.vector, halves, inner, 0, 1, inner_size_);
  }

  /// Each token sums its experts in the router's order, so the threads do not matter.
  void combine(const Dispatch& dispatch, const float* results, Tensor& y) const {
    const double cost = 2 * kStreamingCost * static_cast<double>(op_.top_k * hidden_size_);
    machine_.pool->run_ranges(y.size() / hidden_size_, cost, [&](int64_t begin, int64_t end) {
      float* sum = thread_scratch(hidden_size_);
      for (int64_t token = begin; token < end; ++token) {
        std::fill_n(sum, hidden_size_, 0.0F);
        for (int64_t i = token * op_.top_k; i < (token + 1) * op_.top_k; ++i) {
          if (!dispatch.routes[i].counts()) continue;
          const float weight = dispatch.routes[i].weight;
          const float* result = results + dispatch.row_of_route[i] * hidden_size_;
          for (int64_t k = 0; k < hidden_size_; ++k) sum[k] += weight * result[k];
        }
        store_floats(machine_.vector, sum, hidden_size_, y, token * hidden_size_);
      }
    });
  }

  const MixtureOfExperts& op_;
  const Machine& machine_;
  ElementProgram activation_;
  int64_t hidden_size_;
  int64_t inner_size_ = 0;
  int64_t experts_ = 0;
  std::vector<ExpertLayer> layers_;
};

/// The hidden size, if the weights are right for it. The input's shape need not tell it before a run.
std::optional<int64_t> checked_hidden_size(const Node& node, const MixtureOfExperts& op) {
  const std::optional<Dims>& x = node.input(MixtureOfExperts::kX)->fact.shape;
  const Shape& fc2 = node.input(op.layers[MixtureOfExperts::kFc2].weights)->fact.constant->shape();
  if (fc2.size() != 3) return std::nullopt;
  const int64_t hidden_size = x && !x->empty() && x->back().is_constant() ? x->back().value() : fc2[1];
  const Fact rows = Fact::of(DataType::Float32, Dims{Dim::fresh(), hidden_size});
  std::vector<const Fact*> facts;
  for (const Edge* input : node.inputs()) facts.push_back(input != nullptr ? &input->fact : nullptr);
  facts[MixtureOfExperts::kX] = &rows;
  try {
    Inference::run(node, facts);
  } catch (const Error&) {
    return std::nullopt;
  }
  return hidden_size;
}

}  // namespace

std::unique_ptr<Kernel> make_mixture_kernel(const Node& node, const Machine& machine, WeightStore& weights) {
  const auto* op = node.as<MixtureOfExperts>();
  if (op == nullptr) return nullptr;
  const auto is_real = [&node](size_t index) {
    return node.input(index) == nullptr || is_float_or_half(node.input(index)->fact.type);
  };
  if (!is_real(MixtureOfExperts::kX) || !is_real(MixtureOfExperts::kLogits) ||
      !is_real(MixtureOfExperts::kRouterWeights))
    return nullptr;
  for (const MixtureOfExperts::Layer& layer : op->layers) {
    for (const size_t index : {layer.weights, layer.bias, layer.scales, layer.zero_points}) {
      if (node.input(index) != nullptr && !node.input(index)->is_constant()) return nullptr;
    }
    if (layer.bits == 0 && !is_real(layer.weights)) return nullptr;
  }
  const std::optional<int64_t> hidden_size = checked_hidden_size(node, *op);
  return hidden_size ? std::make_unique<MixtureKernel>(node, *hidden_size, machine, weights) : nullptr;
}

}  // namespace turnout::cpu
