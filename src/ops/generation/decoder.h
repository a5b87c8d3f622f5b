#pragma once

#include "ops/generation/logits_processor.h"
#include "ops/generation/subgraphs.h"

namespace turnout {

/// Runs the subgraphs of one search step by step, and keeps their caches between the steps.
class Decoder {
 public:
  struct Request {
    /// GPT-2's prompts, or what the encoder takes.
    const Tensor& input;
    /// Optional.
    const Tensor* attention_mask;
    int64_t pad;
    int64_t max_length;
    int64_t beams;
  };

  Decoder(const SearchSubgraphs& subgraphs, const DynamicOperands& operands, const Request& request);

  /// The logits of the first new token, as floats of [batch, vocabulary]. Beams start alike, so each row runs once.
  Tensor start(const std::vector<Tokens>& prompts);
  /// The same for each of the sequences, which are one token longer than the last. `parents` has the row of the last
  /// logits that each continues.
  Tensor step(const std::vector<Tokens>& sequences, const std::vector<int64_t>& parents);

 private:
  using Role = SearchSubgraphs::Role;

  Tensor start_gpt(const std::vector<Tokens>& prompts);
  Tensor start_with_encoder(const std::vector<Tokens>& prompts);
  void make_empty_pasts(size_t region, int64_t rows);
  void follow(const std::vector<int64_t>& parents);
  /// Sets what tells a decoder about its buffers.
  void describe_buffers(int64_t past_length, int64_t beams);
  Tensor decode(size_t region, int64_t rows);
  std::vector<Value> run(size_t region, std::vector<Tensor> inputs) const;
  Tensor last_logits(size_t region, const Tensor& logits, int64_t rows) const;
  /// Those of `feeds_` that have this role.
  std::span<Tensor> feeds(Role role);

  const SearchSubgraphs& subgraphs_;
  const DynamicOperands& operands_;
  Request request_;
  /// For each of the decoder's inputs.
  std::vector<Tensor> feeds_;
  /// How many rows they have.
  int64_t rows_ = 0;
  /// For each row of GPT-2's batch, the tokens in its prompt that are no padding.
  std::vector<int64_t> prompt_tokens_;
};

}  // namespace turnout
