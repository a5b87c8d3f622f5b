#include "ops/generation/search.h"

#include <cmath>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/generation/beam_scorer.h"
#include "ops/generation/decoder.h"
#include "ops/generation/sampler.h"
#include "ops/registry.h"

namespace turnout {
namespace {

using SearchFamily = SearchSubgraphs::Family;

/// A search's own inputs, which come before its captures. Each has its name, for the errors.
class SearchInputs {
 public:
  explicit SearchInputs(const DynamicOperands& operands)
      : own_(operands.inputs.first(operands.inputs.size() - operands.capture_count)) {}

  const Tensor* find(size_t index) const {
    return index < own_.size() && own_[index] != nullptr ? &own_[index]->tensor() : nullptr;
  }

  int64_t integer(size_t index, std::string_view name, int64_t fallback = 0) const {
    return scalar(index, name) != nullptr ? only_integer(*find(index)) : fallback;
  }

  float real(size_t index, std::string_view name) const {
    return scalar(index, name) != nullptr ? first_value<float>(*find(index)) : 1;
  }

  const Tensor* of_shape(size_t index, std::string_view name, const Shape& shape) const {
    const Tensor* tensor = find(index);
    if (tensor == nullptr || tensor->shape() == shape) return tensor;
    fail(ErrorCode::InvalidArgument, "{} must have shape {}, but has {}", name, to_string(shape),
         to_string(tensor->shape()));
  }

  /// Empty if it is left out.
  std::vector<int64_t> mask(size_t index, std::string_view name, const Shape& shape) const {
    return of_shape(index, name, shape) != nullptr ? to_integers(*find(index)) : std::vector<int64_t>();
  }

 private:
  const Tensor* scalar(size_t index, std::string_view name) const {
    const Tensor* tensor = find(index);
    if (tensor == nullptr || tensor->size() == 1) return tensor;
    fail(ErrorCode::InvalidArgument, "{} must have one element, but has shape {}", name, to_string(tensor->shape()));
  }

  std::span<const Value* const> own_;
};

/// The inputs that all searches have. The last four follow each other, at a place that depends on the operator.
enum SharedInput : size_t { kInput, kMaxLength, kMinLength };
enum SharedOffset : size_t { kRepetitionPenalty, kVocabularyMask, kPrefixMask, kAttentionMask };

void require_filled(const Tensor& tensor, std::string_view name, size_t rank) {
  if (tensor.shape().size() == rank && tensor.size() != 0) return;
  fail(ErrorCode::InvalidArgument, "{} must have rank {} and not be empty, but has shape {}", name, rank,
       to_string(tensor.shape()));
}

std::vector<Tokens> token_rows(const Tensor& tensor) {
  const Tokens all = to_integers(tensor);
  std::vector<Tokens> rows;
  for (auto row = all.begin(); row != all.end(); row += tensor.shape()[1])
    rows.emplace_back(row, row + tensor.shape()[1]);
  return rows;
}

/// What the sequences start with. `forced` is decoder_input_ids, or null.
std::vector<Tokens> prompts_of(const Search& op, const Tensor& input, const Tensor* forced) {
  require_filled(input, "input_ids", op.subgraphs.family == SearchFamily::Whisper ? 3 : 2);
  if (op.subgraphs.family == SearchFamily::Gpt) return token_rows(input);
  if (op.subgraphs.family == SearchFamily::Whisper && forced != nullptr) {
    require_filled(*forced, "decoder_input_ids", 2);
    require_equal(forced->shape()[0], input.shape()[0], "the rows of decoder_input_ids and of the input");
    return token_rows(*forced);
  }
  require(op.start_token >= 0, ErrorCode::InvalidArgument, "without a prompt it needs a decoder_start_token_id");
  return std::vector(input.shape()[0], Tokens{op.start_token});
}

/// What every search reads from its inputs.
struct SearchPlan {
  SearchPlan(const Search& op, const SearchInputs& inputs, size_t shared_at, const Tensor* forced_prompts)
      : prompts(prompts_of(op, *inputs.find(kInput), forced_prompts)),
        batch(std::ssize(prompts)),
        max_length(inputs.integer(kMaxLength, "max_length")),
        processor{.eos = op.eos,
                  .prompt_length = std::ssize(prompts[0]),
                  .min_length = inputs.integer(kMinLength, "min_length"),
                  .no_repeat_ngram_size = op.no_repeat_ngram_size,
                  .repetition_penalty = inputs.real(shared_at + kRepetitionPenalty, "repetition_penalty"),
                  .vocabulary_mask = inputs.mask(shared_at + kVocabularyMask, "vocab_mask", {op.subgraphs.vocabulary}),
                  .prefix_mask =
                      inputs.mask(shared_at + kPrefixMask, "prefix_vocab_mask", {batch, op.subgraphs.vocabulary})} {
    require(max_length > processor.prompt_length, ErrorCode::InvalidArgument,
            "max_length is {}, but must exceed the {} tokens of the prompt", max_length, processor.prompt_length);
    require(processor.repetition_penalty > 0, ErrorCode::InvalidArgument,
            "repetition_penalty must be positive, but is {}", processor.repetition_penalty);
    if (op.subgraphs.family != SearchFamily::Whisper)
      attention_mask = inputs.of_shape(shared_at + kAttentionMask, "attention_mask", inputs.find(kInput)->shape());
  }

  std::vector<Tokens> prompts;
  int64_t batch;
  int64_t max_length;
  LogitsProcessor processor;
  const Tensor* attention_mask = nullptr;
};

/// Bit i of `reals` is set if input i holds floats. The others hold integers.
void require_search_types(const Inference& node, uint32_t reals) {
  for (size_t i = 0; i + node.node().capture_count < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    require(node.type(i) != DataType::Undefined, ErrorCode::InvalidArgument, "input {} cannot be computed", i);
    require(node.input(i).is_tensor(), ErrorCode::InvalidGraph, "input {} must be a tensor", i);
    require_type(node, i, (reals >> i & 1) != 0 ? Types::Floating : Types::Index);
  }
}

Dim batch_size_of(const Inference& node) {
  const std::optional<Dims>& shape = node.input(kInput).shape;
  return shape && !shape->empty() ? shape->front() : Dim::fresh();
}

Tensor padded_sequences(Shape shape, int64_t pad) {
  Tensor sequences(DataType::Int32, std::move(shape));
  std::ranges::fill(sequences.values<int32_t>(), static_cast<int32_t>(pad));
  return sequences;
}

std::span<float> row_of(Tensor& matrix, int64_t row) {
  return matrix.values<float>().subspan(row * matrix.shape().back(), matrix.shape().back());
}

struct BeamSearch final : Search {
  enum Input : size_t {
    Beams = 3,
    Returned,
    LengthPenalty,
    Shared,
    ForcedPrompts = 10,
    Processor,
    ExtraDecodingIds = 13,
    Temperature
  };
  enum Output : size_t { Sequences, SequenceScores, Scores, CrossAttention, NoSpeech };
  static constexpr int64_t kMaxBeams = 128;

  BeamSearch(NodeReader& node, int64_t default_model_type)
      : Search(node, default_model_type),
        whisper{start_token,
                node.integer("translate_token_id", -1),
                node.integer("transcribe_token_id", -1),
                node.integer("start_of_lm_token_id", -1),
                node.integer("no_timestamps_token_id", -1),
                node.integer("beginning_timestamp_token_id", -1)},
        no_speech_token(node.integer("no_speech_token_id", -1)),
        stops_early(node.flag("early_stopping")),
        gives_scores(node.has_output(Scores)),
        gives_no_speech(node.has_output(NoSpeech)) {
    require(node.has_input(Beams) && node.has_input(Returned), ErrorCode::InvalidGraph,
            "num_beams and num_return_sequences are required");
    require(!node.has_output(CrossAttention) && !node.has_input(ExtraDecodingIds), ErrorCode::NotImplemented,
            "cross_qk and extra_decoding_ids are not supported");
    require(!gives_no_speech || (no_speech_token >= 0 && no_speech_token < subgraphs.vocabulary),
            ErrorCode::InvalidGraph, "non_speech_probs needs a no_speech_token_id in the vocabulary");
  }

  void infer(Inference& node) const override {
    const uint32_t features = subgraphs.family == SearchFamily::Whisper ? 1U << kInput : 0;
    require_search_types(node, features | 1U << LengthPenalty | 1U << Shared | 1U << Temperature);
    subgraphs.infer(node);
    const Dim batch = batch_size_of(node);
    const Dim returned = Dim::fresh_like(1);
    node.set_fact(Sequences, Fact::of(DataType::Int32, Dims{batch, returned, Dim::fresh()}));
    node.set_fact(SequenceScores, Fact::of(DataType::Float32, Dims{batch, returned}));
    node.set_fact(Scores, Fact::of(DataType::Float32, Dims{Dim::fresh(), batch, Dim::fresh(), subgraphs.vocabulary}));
    node.set_fact(NoSpeech, Fact::of(DataType::Float32, Dims{batch}));
  }

  void add_whisper_rules(const SearchInputs& inputs, LogitsProcessor& processor) const {
    processor.temperature = inputs.real(Temperature, "temperature");
    if (subgraphs.family != SearchFamily::Whisper || inputs.integer(Processor, "logits_processor") != 1) return;
    require(whisper.first_timestamp > 0 && whisper.first_timestamp < subgraphs.vocabulary, ErrorCode::InvalidArgument,
            "the rules for timestamps need a beginning_timestamp_token_id in the vocabulary");
    processor.whisper = whisper;
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const SearchInputs inputs(operands);
    SearchPlan plan(*this, inputs, Shared, inputs.find(ForcedPrompts));
    add_whisper_rules(inputs, plan.processor);
    const int64_t beams = inputs.integer(Beams, "num_beams");
    const int64_t returned = inputs.integer(Returned, "num_return_sequences");
    require(beams >= 1 && beams <= kMaxBeams, ErrorCode::InvalidArgument, "num_beams must be from 1 to {}, but is {}",
            kMaxBeams, beams);
    require(returned >= 1 && returned <= beams, ErrorCode::InvalidArgument,
            "num_return_sequences must be from 1 to the {} beams, but is {}", beams, returned);
    const int64_t steps = plan.max_length - plan.processor.prompt_length;
    const int64_t rows = plan.batch * beams;
    Tensor sequences = padded_sequences({plan.batch, returned, plan.max_length}, pad);
    // Without that output, every step uses the same rows.
    Tensor scores = zeros(DataType::Float32, {gives_scores ? steps : 1, plan.batch, beams, subgraphs.vocabulary});
    Tensor no_speech(DataType::Float32, {plan.batch});

    BeamScorer scorer({beams, eos, pad, inputs.real(LengthPenalty, "length_penalty"), stops_early}, plan.prompts);
    Decoder decoder(subgraphs, operands, {*inputs.find(kInput), plan.attention_mask, pad, plan.max_length, beams});
    Tensor logits = decoder.start(plan.prompts);
    for (int64_t step = 0;; ++step) {
      const int64_t beams_per_logits = step == 0 ? beams : 1;
      const int64_t first_row = gives_scores ? step * rows : 0;
      for (int64_t row = 0; row < rows; ++row) {
        const std::span<const float> given = row_of(logits, row / beams_per_logits);
        const std::span<float> own = row_of(scores, first_row + row);
        std::ranges::transform(given, own.begin(), [total = log_sum_exp(given)](float logit) { return logit - total; });
        if (gives_no_speech && step == 0) no_speech.data<float>()[row / beams] = std::exp(own[no_speech_token]);
        plan.processor.apply(row / beams, scorer.sequences()[row], own);
        for (const float so_far = scorer.log_probability(row); float& score : own) score += so_far;
      }
      std::vector<int64_t> parents =
          scorer.advance({row_of(scores, first_row).data(), static_cast<size_t>(rows * subgraphs.vocabulary)});
      if (step + 1 == steps || scorer.is_done()) break;
      for (int64_t& parent : parents) parent /= beams_per_logits;
      logits = decoder.step(scorer.sequences(), parents);
    }

    Tensor sequence_scores(DataType::Float32, {plan.batch, returned});
    const auto hypotheses = std::move(scorer).finish();
    for (int64_t i = 0; i < sequence_scores.size(); ++i) {
      const BeamScorer::Hypothesis& hypothesis = hypotheses[i / returned][i % returned];
      std::ranges::copy(hypothesis.tokens, sequences.data<int32_t>() + i * plan.max_length);
      sequence_scores.data<float>()[i] = hypothesis.score;
    }
    const Tensor results[] = {sequences, sequence_scores, scores, {}, no_speech};
    std::copy_n(results, operands.outputs.size(), operands.outputs.begin());
  }

  WhisperTokens whisper;
  int64_t no_speech_token;
  bool stops_early;
  bool gives_scores;
  bool gives_no_speech;
};

/// Follows one sequence for each row, by the likeliest token or by a drawn one.
struct GreedySearch final : Search {
  enum Input : size_t { Shared = 3, PresenceMask = 7, Seed };
  enum Output : size_t { Sequences, FilteredLogits };

  GreedySearch(NodeReader& node, bool samples)
      : Search(node, 0), temperature(node.real("temperature", 1)), presence_penalty(node.real("presence_penalty", 0)) {
    if (!samples) return;
    sampling = {.top_p = node.real("top_p", 0),
                .filter_value = node.real("filter_value", -1e20F),
                .min_tokens_to_keep = node.integer("min_tokens_to_keep", 0),
                .counts_from_top = node.flag("custom")};
  }

  void infer(Inference& node) const override {
    require_search_types(node, (subgraphs.family == SearchFamily::Whisper ? 1U << kInput : 0) | 1U << Shared);
    subgraphs.infer(node);
    const Dim batch = batch_size_of(node);
    node.set_fact(Sequences, Fact::of(DataType::Int32, Dims{batch, Dim::fresh()}));
    node.set_fact(FilteredLogits, Fact::of(DataType::Float32, Dims{batch, subgraphs.vocabulary}));
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    const SearchInputs inputs(operands);
    SearchPlan plan(*this, inputs, Shared, nullptr);
    plan.processor.temperature = temperature;
    plan.processor.presence_penalty = presence_penalty;
    plan.processor.presence_mask = inputs.mask(PresenceMask, "presence_mask", {plan.batch, subgraphs.vocabulary});
    std::optional<Sampler> sampler;
    if (sampling) sampler.emplace(*sampling, static_cast<uint32_t>(inputs.integer(Seed, "seed")));
    Tensor padded = padded_sequences({plan.batch, plan.max_length}, pad);

    Decoder decoder(subgraphs, operands, {*inputs.find(kInput), plan.attention_mask, pad, plan.max_length, 1});
    std::vector<Tokens> sequences = plan.prompts;
    std::vector<bool> has_ended(plan.batch);
    Tensor logits = decoder.start(sequences);
    while (true) {
      for (int64_t row = 0; row < plan.batch; ++row) {
        const std::span<float> scores = row_of(logits, row);
        plan.processor.apply(row, sequences[row], scores);
        const int64_t token = sampler ? sampler->draw(scores) : std::ranges::max_element(scores) - scores.begin();
        // The end token itself is not written.
        if (token == eos) has_ended[row] = true;
        sequences[row].push_back(has_ended[row] ? pad : token);
      }
      if (std::ssize(sequences[0]) == plan.max_length || std::ranges::count(has_ended, false) == 0) break;
      logits = decoder.step(sequences, first_axes(plan.batch));
    }
    for (int64_t row = 0; row < plan.batch; ++row)
      std::ranges::copy(sequences[row], padded.data<int32_t>() + row * plan.max_length);
    const Tensor results[] = {padded, logits};
    std::copy_n(results, operands.outputs.size(), operands.outputs.begin());
  }

  float temperature;
  float presence_penalty;
  std::optional<Sampler::Settings> sampling;
};

constexpr OperatorRow kSearchOperators[] = {
    in_domain(kMicrosoftDomain, {"BeamSearch", 1, {2, 12}, {1, 3}, make<BeamSearch, 0>}),
    in_domain(kMicrosoftDomain, {"GreedySearch", 1, {2, 7}, 1, make<GreedySearch, false>}),
    in_domain(kMicrosoftDomain, {"Sampling", 1, {2, 9}, {1, 2}, make<GreedySearch, true>}),
    in_domain(kMicrosoftDomain, {"WhisperBeamSearch", 1, {2, 15}, {1, 5}, make<BeamSearch, 2>}),
};

}  // namespace

OperatorTable search_operators() { return kSearchOperators; }

Search::Search(NodeReader& node, int64_t default_model_type)
    : subgraphs(node, default_model_type),
      eos(node.integer("eos_token_id")),
      pad(node.integer("pad_token_id")),
      start_token(node.integer("decoder_start_token_id", -1)),
      no_repeat_ngram_size(node.integer("no_repeat_ngram_size", 0)) {}

}  // namespace turnout
