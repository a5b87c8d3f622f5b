#include "ops/math/einsum.h"

#include <algorithm>
#include <utility>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/registry.h"

namespace turnout {
namespace {

using Labels = Einsum::Labels;
using Equation = Einsum::Equation;

constexpr char kEllipsis = '.';

/// The term with its ellipsis, if it has one, as a single character.
std::string read_term(std::string term) {
  if (const size_t dots = term.find("..."); dots != std::string::npos) term.erase(dots, 2);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto dots = std::ranges::count(term, kEllipsis);
  require(dots <= 1 && dots + std::ranges::count_if(term, is_letter) == std::ssize(term), ErrorCode::InvalidGraph,
          "a term of the equation may hold only letters and one ellipsis");
  return term;
}

Labels expand(const std::string& term, int ellipsis_rank) {
  Labels labels;
  for (const char letter : term) {
    if (letter != kEllipsis) labels.push_back(letter);
    for (int label = -ellipsis_rank; letter == kEllipsis && label < 0; ++label) labels.push_back(label);
  }
  return labels;
}

bool contains(const Labels& labels, int label) { return std::ranges::find(labels, label) != labels.end(); }

struct Factor {
  /// An axis of size 1 broadcasts, and a label that comes twice walks the diagonal.
  Strides strides_along(const Labels& loops) const {
    const Strides own = broadcast_strides(tensor.shape(), tensor.shape());
    Strides strides(loops.size(), 0);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      strides[std::ranges::find(loops, labels[axis]) - loops.begin()] += own[axis];
    }
    return strides;
  }

  Tensor tensor;
  Labels labels;
};

/// The product of two factors, summed over every label but the `kept` ones.
template <typename T>
Factor contract(const Equation& equation, const Factor& a, const Factor& b, const Labels& kept) {
  const auto sizes_of = [&](const Labels& labels) { return to_shape(equation.shape_of(labels)).value_or(Shape()); };
  // The axes of b go innermost, in its order, so that it is read from front to back.
  Labels loops;
  for (const int label : a.labels) {
    if (!contains(loops, label) && !contains(b.labels, label)) loops.push_back(label);
  }
  for (const int label : b.labels) {
    if (!contains(loops, label)) loops.push_back(label);
  }
  Factor result = {zeros(kDataTypeOf<T>, sizes_of(kept)), kept};
  const LoopNest nest(sizes_of(loops), {a.strides_along(loops), b.strides_along(loops), result.strides_along(loops)});
  const int64_t x_step = nest.strides[0].back();
  const int64_t y_step = nest.strides[1].back();
  const int64_t z_step = nest.strides[2].back();
  nest.for_each_row([&](const int64_t* offsets) {
    const T* x = a.tensor.data<T>() + offsets[0];
    const T* y = b.tensor.data<T>() + offsets[1];
    T* z = result.tensor.data<T>() + offsets[2];
    for (int64_t i = 0, count = nest.sizes.back(); i < count; ++i) z[i * z_step] += x[i * x_step] * y[i * y_step];
  });
  return result;
}

/// Takes the inputs in from left to right, and sums over each label as soon as no later one has it.
template <typename T>
void contract_all(const Equation& equation, const Operands& operands) {
  const size_t count = equation.inputs.size();
  const auto factor = [&](size_t i) { return Factor{converted<T>(operands.input(i)), equation.inputs[i]}; };
  Factor product = count > 1 ? factor(0) : Factor{make_scalar<T>(1), {}};
  for (size_t i = count > 1 ? 1 : 0; i < count; ++i) {
    Labels needed = equation.output;
    for (size_t later = i + 1; later < count; ++later) {
      needed.insert(needed.end(), equation.inputs[later].begin(), equation.inputs[later].end());
    }
    Labels kept;
    for (const int label : needed) {
      const bool is_here = contains(product.labels, label) || contains(equation.inputs[i], label);
      if (is_here && !contains(kept, label)) kept.push_back(label);
    }
    product = contract<T>(equation, product, factor(i), kept);
  }
  convert_elements(product.tensor, operands.output());
}

constexpr OperatorRow kEinsumOperators[] = {
    {"Einsum", 12, {1, Arity::kAny}, 1, make<Einsum>},
};

}  // namespace

OperatorTable einsum_operators() { return kEinsumOperators; }

Einsum::Einsum(NodeReader& node) {
  std::string text = node.text("equation");
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = left.find(',', start);
    terms.push_back(read_term(left.substr(start, end - start)));
  }
  require(terms.size() == node.input_count(), ErrorCode::InvalidGraph, "the equation has {} terms for {} inputs",
          terms.size(), node.input_count());
  if (arrow != std::string::npos) {
    result = read_term(text.substr(arrow + 2));
  } else {
    result = kEllipsis;
    for (const char letter : left) {
      if (letter != ',' && letter != kEllipsis && std::ranges::count(left, letter) == 1) result += letter;
    }
    std::sort(result.begin() + 1, result.end());
  }
  for (const char letter : result) {
    require(letter == kEllipsis || (std::ranges::count(result, letter) == 1 && left.find(letter) != std::string::npos),
            ErrorCode::InvalidGraph, "the result's label '{}' must come once, and be in an input", letter);
  }
}

Equation Einsum::resolve(const std::vector<Dims>& shapes) const {
  Equation equation;
  int ellipsis_rank = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto spare = static_cast<int>(std::ssize(shapes[i]) - std::ssize(expand(terms[i], 0)));
    const Labels& labels = equation.inputs.emplace_back(expand(terms[i], spare));
    require(labels.size() == shapes[i].size(), ErrorCode::InvalidArgument,
            "input {} has rank {}, which its term of the equation does not fit", i, shapes[i].size());
    ellipsis_rank = std::max(ellipsis_rank, spare);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dim& size = equation.sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast_shapes({size}, {shapes[i][axis]}).front();
    }
  }
  equation.output = expand(result, ellipsis_rank);
  return equation;
}

void Einsum::infer(Inference& node) const {
  require_type(node, 0, Types::Numeric);
  require_same_types(node, 0);
  std::vector<Dims> shapes;
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool has_ellipsis = terms[i].find(kEllipsis) != std::string::npos;
    shapes.push_back(has_ellipsis ? node.shape(i) : node.shape_of_rank(i, terms[i].size()));
  }
  const Equation equation = resolve(shapes);
  node.set_shape(0, equation.shape_of(equation.output));
}

void Einsum::evaluate(const Operands& operands) const {
  std::vector<Dims> shapes;
  for (const Tensor* input : operands.inputs) shapes.push_back(to_dims(input->shape()));
  if (is_floating(operands.output().type())) return contract_all<double>(resolve(shapes), operands);
  contract_all<uint64_t>(resolve(shapes), operands);
}

}  // namespace turnout
