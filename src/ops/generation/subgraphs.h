#pragma once

#include "ops/inference.h"
#include "ops/node_reader.h"

namespace turnout {

/// The subgraphs of a search, and what each of their inputs stands for.
///
/// GPT-2's decoder takes tokens, positions, a mask and a past for each layer, which holds keys and values. An encoder
/// mostly takes the decoder's first step too: it gives logits, its hidden states, and the keys and values of
/// self-attention and then of cross-attention. A newer T5's gives only the last.
struct SearchSubgraphs {
  enum class Family { Gpt, T5, Whisper };
  enum class Role {
    Tokens,
    Positions,
    Mask,
    EncoderTokens,
    HiddenStates,
    Past,
    CrossPast,
    /// These three come with pasts that are buffers of the longest length.
    PastLength,
    BeamWidth,
    CacheIndirection
  };

  /// The decoder is region 0. This one is the encoder, or the optional decoder for GPT-2's first step.
  static constexpr size_t kFirstStep = 1;

  explicit SearchSubgraphs(NodeReader& node, int64_t default_model_type);
  /// From what they declare for their inputs.
  void infer(const Inference& node) const;

  size_t count(Role role) const { return std::ranges::count(roles, role); }
  const char* name_of(size_t region) const;

  Family family;
  std::vector<RegionSignature> signatures;
  /// For each of the decoder's inputs.
  std::vector<Role> roles;
  bool encoder_gives_logits = false;
  /// Whether the decoder takes the whole sequence in each step, and not the last token.
  bool takes_sequence = false;
  int64_t vocabulary = 0;

 private:
  void read_gpt(NodeReader& node);
  void read_encoder_decoder(NodeReader& node);
};

}  // namespace turnout
