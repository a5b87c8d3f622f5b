#include <limits>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/generation/logits_processor.h"
#include "ops/registry.h"

namespace turnout {
namespace {

struct NGramRepeatBlock final : Operator {
  explicit NGramRepeatBlock(NodeReader& node) : size(node.integer("ngram_size")) {
    require(size > 0, ErrorCode::InvalidGraph, "ngram_size must be positive, but is {}", size);
  }

  void infer(Inference& node) const override {
    require_type(node, 0, Types::Index);
    require_type(node, 1, Types::Floating);
    node.set_type(0, node.type(1));
    const Dims scores = node.shape_of_rank(1, 2);
    node.set_shape(
        0, {require_equal(node.shape_of_rank(0, 2)[0], scores[0], "the rows of the tokens and the scores"), scores[1]});
  }

  void evaluate(const Operands& operands) const override {
    const Tokens tokens = to_integers(operands.input(0));
    const int64_t length = operands.input(0).shape()[1];
    const int64_t vocabulary = operands.output().shape()[1];
    Tensor scores = workspace<float>(operands.output());
    convert_elements(operands.input(1), scores);
    for (int64_t row = 0; row < scores.shape()[0]; ++row) {
      block_repeated_ngrams(std::span(tokens).subspan(row * length, length), size,
                            -std::numeric_limits<float>::infinity(),
                            scores.values<float>().subspan(row * vocabulary, vocabulary));
    }
    store(scores, operands.output());
  }

  int64_t size;
};

constexpr OperatorRow kNGramOperators[] = {
    in_domain(kMicrosoftDomain, {"NGramRepeatBlock", 1, 2, 1, make<NGramRepeatBlock>}),
};

}  // namespace

OperatorTable ngram_repeat_block_operators() { return kNGramOperators; }

}  // namespace turnout
