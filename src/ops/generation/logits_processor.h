#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace turnout {

using Tokens = std::vector<int64_t>;

/// Whisper's special tokens, or -1. Every token from `first_timestamp` on is a timestamp.
struct WhisperTokens {
  int64_t start_of_transcript;
  int64_t translate;
  int64_t transcribe;
  int64_t start_of_lm;
  int64_t no_timestamps;
  int64_t first_timestamp;
};

/// Steers the scores of the next token, by the rules of onnxruntime's searches and in their order.
struct LogitsProcessor {
  /// For one sequence of one row of the batch.
  void apply(int64_t batch_row, std::span<const int64_t> sequence, std::span<float> scores) const;

  int64_t eos = -1;
  int64_t prompt_length = 0;
  int64_t min_length = 0;
  int64_t no_repeat_ngram_size = 0;
  float repetition_penalty = 1;
  float temperature = 1;
  float presence_penalty = 0;
  /// Each may be empty. The first is [vocabulary], and the others are [batch, vocabulary].
  std::vector<int64_t> vocabulary_mask = {};
  std::vector<int64_t> prefix_mask = {};
  std::vector<int64_t> presence_mask = {};
  /// Turns the rules for timestamps on. `eos` and the first timestamp must be in the vocabulary.
  std::optional<WhisperTokens> whisper = {};
};

/// Gives `score` to each token of the vocabulary that would repeat an n-gram of the sequence.
void block_repeated_ngrams(std::span<const int64_t> sequence, int64_t size, float score, std::span<float> scores);

/// log(sum(exp(scores))), for at least one score.
float log_sum_exp(std::span<const float> scores);

}  // namespace turnout
