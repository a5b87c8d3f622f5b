#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/common/rowwise.h"
#include "ops/ml/scores.h"
#include "ops/registry.h"

namespace turnout {
namespace ml {
namespace {

/// In eight running sums, which the compiler keeps in vectors.
template <typename Term>
double sum_over_pairs(const float* a, const float* b, int64_t count, const Term& term) {
  float sums[8] = {};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    for (int lane = 0; lane < 8; ++lane) sums[lane] += term(a[i + lane], b[i + lane]);
  }
  for (; i < count; ++i) sums[0] += term(a[i], b[i]);
  return std::accumulate(sums, sums + 8, 0.0);
}

/// Class probabilities from pairwise ones, by Wu, Lin and Weng's second method, stopped where LIBSVM stops it.
std::vector<double> couple_pairs(const std::vector<double>& pairwise, size_t classes) {
  std::vector<double> q(classes * classes);
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = 0; j < classes; ++j) {
      if (i == j) continue;
      q[i * classes + i] += pairwise[j * classes + i] * pairwise[j * classes + i];
      q[i * classes + j] = -pairwise[j * classes + i] * pairwise[i * classes + j];
    }
  }
  std::vector<double> p(classes, 1 / static_cast<double>(classes));
  const auto gradient = [&](size_t i) { return std::inner_product(p.begin(), p.end(), &q[i * classes], 0.0); };
  const auto excess = [&](size_t i) {
    double objective = 0;
    for (size_t j = 0; j < classes; ++j) objective += p[j] * gradient(j);
    return gradient(i) - objective;
  };
  for (int round = 0; round < 100; ++round) {
    double worst = 0;
    for (size_t i = 0; i < classes; ++i) worst = std::max(worst, std::abs(excess(i)));
    if (worst < 0.005 / static_cast<double>(classes)) break;
    for (size_t i = 0; i < classes; ++i) {
      const double step = -excess(i) / q[i * classes + i];
      p[i] += step;
      for (double& each : p) each /= 1 + step;
    }
  }
  return p;
}

struct SupportVectors : RowwiseOperator {
  enum class Kernel { Linear, Polynomial, Radial, Sigmoid };

  explicit SupportVectors(NodeReader& node)
      : kernel(node.choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
        parameters(node.reals("kernel_params")),
        vectors(node.reals("support_vectors")),
        coefficients(node.reals("coefficients")),
        offsets(node.reals("rho")),
        transform(read_post_transform(node)) {
    parameters.resize(3);
    require(!offsets.empty(), ErrorCode::InvalidGraph, "it has no rho");
  }

  /// With no support vectors, the coefficients are those of `rows` linear functions.
  void set_counts(int64_t supports, int64_t rows) {
    is_primal = supports == 0;
    count = is_primal ? rows : supports;
    if (is_primal) {
      vectors = coefficients;
      kernel = Kernel::Linear;
    }
    require(
        count > 0 && std::ssize(vectors) % count == 0 && std::ssize(coefficients) >= checked_multiply(supports, rows),
        ErrorCode::InvalidGraph, "the numbers of its vectors and coefficients do not agree");
    features = std::ssize(vectors) / count;
  }

  double row_cost() const override { return 0.25 * static_cast<double>(count * (40 + features)); }

  std::vector<double> similarities(const float* sample) const {
    std::vector<double> results(count);
    for (int64_t i = 0; i < count; ++i) {
      const float* vector = vectors.data() + i * features;
      if (kernel == Kernel::Radial) {
        const double distance =
            sum_over_pairs(sample, vector, features, [](float a, float b) { return (a - b) * (a - b); });
        results[i] = std::exp(static_cast<float>(-parameters[0] * distance));
        continue;
      }
      const double product = sum_over_pairs(sample, vector, features, std::multiplies());
      const double affine = parameters[0] * product + parameters[1];
      results[i] = kernel == Kernel::Linear    ? product
                   : kernel == Kernel::Sigmoid ? std::tanh(affine)
                                               : std::pow(affine, parameters[2]);
    }
    return results;
  }

  virtual std::vector<double> predict(const std::vector<double>& similar, const Operands& operands,
                                      int64_t row) const = 0;

  void evaluate_rows(const Operands& operands, int64_t begin, int64_t end) const override {
    const Tensor samples = samples_of(operands.input(0), begin, end, DataType::Float32);
    for (int64_t row = begin; row < end; ++row) {
      std::vector<double> scores =
          predict(similarities(samples.data<float>() + (row - begin) * samples.shape()[1]), operands, row);
      post_transform(transform, scores);
      std::copy(scores.begin(), scores.end(), operands.outputs.back()->data<float>() + row * std::ssize(scores));
    }
  }

  Kernel kernel;
  std::vector<float> parameters;
  std::vector<float> vectors;
  std::vector<float> coefficients;
  std::vector<float> offsets;
  PostTransform transform;
  bool is_primal = false;
  int64_t count = 0;
  int64_t features = 0;
};

struct SvmRegressor final : SupportVectors {
  explicit SvmRegressor(NodeReader& node) : SupportVectors(node), gives_sign(node.flag("one_class")) {
    set_counts(node.integer("n_supports", 0), 1);
  }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Float32);
    node.set_shape(0, {sample_count(node, features), 1});
  }

  std::vector<double> predict(const std::vector<double>& similar, const Operands& /*operands*/,
                              int64_t /*row*/) const override {
    const double score =
        offsets[0] +
        (is_primal ? similar[0] : std::inner_product(similar.begin(), similar.end(), coefficients.begin(), 0.0));
    return {!gives_sign ? score : score > 0 ? 1.0 : -1.0};
  }

  bool gives_sign;
};

struct SvmClassifier final : SupportVectors {
  explicit SvmClassifier(NodeReader& node)
      : SupportVectors(node),
        labels(read_labels(node, "classlabels_ints")),
        classes(labels.size()),
        slopes(node.reals("prob_a")),
        shifts(node.reals("prob_b")) {
    for (const int64_t size : node.integers("vectors_per_class")) {
      require(size >= 0, ErrorCode::InvalidGraph, "a class has {} vectors", size);
      starts.push_back(checked_add(starts.back(), size));
    }
    set_counts(starts.back(), starts.back() != 0 ? labels.size() - 1 : labels.size());
    const size_t pairs = classes * (classes - 1) / 2;
    const bool agree = classes >= 2 && starts.size() == classes + 1 && offsets.size() == pairs &&
                       (slopes.empty() || slopes.size() == pairs) && shifts.size() == slopes.size();
    require(is_primal || agree, ErrorCode::InvalidGraph, "its lists are not those of {} classes", classes);
  }

  void infer(Inference& node) const override {
    node.set_type(0, labels.type());
    node.set_type(1, DataType::Float32);
    const Dim samples = sample_count(node, features);
    node.set_shape(0, {samples});
    node.set_shape(1, {samples, is_primal || !slopes.empty() || classes == 2 ? labels.size() : std::ssize(offsets)});
  }

  /// The part of one class's vectors in a decision. Each class has a row of coefficients for each of the others.
  double share(const std::vector<double>& similar, size_t own, size_t row) const {
    return std::inner_product(similar.begin() + starts[own], similar.begin() + starts[own + 1],
                              coefficients.data() + row * count + starts[own], 0.0);
  }

  std::vector<double> predict(const std::vector<double>& similar, const Operands& operands,
                              int64_t row) const override {
    std::vector<double> votes(classes);
    std::vector<double> decisions;
    std::vector<double> pairwise(slopes.empty() ? 0 : classes * classes);
    for (size_t i = 0; i < classes; ++i) {
      if (is_primal) votes[i] = similar[i] + offsets[0];
      for (size_t j = i + 1; !is_primal && j < classes; ++j) {
        const size_t pair = decisions.size();
        const double decision = decisions.emplace_back(share(similar, i, j - 1) + share(similar, j, i) + offsets[pair]);
        ++votes[decision > 0 ? i : j];
        if (slopes.empty()) continue;
        pairwise[i * classes + j] =
            std::clamp(1 / (1 + std::exp(slopes[pair] * decision + shifts[pair])), 1e-7, 1 - 1e-7);
        pairwise[j * classes + i] = 1 - pairwise[i * classes + j];
      }
    }
    copy_element(labels, std::max_element(votes.begin(), votes.end()) - votes.begin(), operands.output(0), row);
    if (is_primal) return votes;
    if (!slopes.empty()) return couple_pairs(pairwise, classes);
    return classes == 2 ? std::vector{-decisions[0], decisions[0]} : decisions;
  }

  Tensor labels;
  size_t classes;
  std::vector<float> slopes;
  std::vector<float> shifts;
  std::vector<int64_t> starts = {0};
};

constexpr OperatorRow kSvmOperators[] = {
    in_domain(kMlDomain, {"SVMClassifier", 1, 1, 2, make<SvmClassifier>}),
    in_domain(kMlDomain, {"SVMRegressor", 1, 1, 1, make<SvmRegressor>}),
};

}  // namespace
}  // namespace ml

OperatorTable ml_svm_operators() { return ml::kSvmOperators; }

}  // namespace turnout
