#pragma once

#include "ops/generation/logits_processor.h"

namespace turnout {

/// The bookkeeping of a beam search: the open beams of each row of the batch, and the best sequences that have ended.
class BeamScorer {
 public:
  struct Settings {
    int64_t beams;
    int64_t eos;
    int64_t pad;
    float length_penalty;
    bool stops_early;
  };

  struct Hypothesis {
    Tokens tokens;
    float score;
  };

  BeamScorer(const Settings& settings, const std::vector<Tokens>& prompts);

  /// For each beam of each row.
  const std::vector<Tokens>& sequences() const { return sequences_; }
  float log_probability(int64_t beam) const { return log_probabilities_[beam]; }
  bool is_done() const;

  /// Lengthens the beams by the best of `scores`, which has the log-probability of each beam with each of at least two
  /// tokens. Gives the beam that each new one continues.
  std::vector<int64_t> advance(std::span<const float> scores);
  /// For each row, as many sequences as it has beams, the best first.
  std::vector<std::vector<Hypothesis>> finish() &&;

 private:
  float score_of(float log_probability, size_t length) const;
  void add_hypothesis(int64_t row, const Tokens& tokens, float log_probability);

  Settings settings_;
  std::vector<Tokens> sequences_;
  std::vector<float> log_probabilities_;
  std::vector<std::vector<Hypothesis>> hypotheses_;
  std::vector<bool> is_row_done_;
};

}  // namespace turnout
