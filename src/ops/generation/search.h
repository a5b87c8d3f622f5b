#pragma once

#include "ops/generation/subgraphs.h"

namespace turnout {

/// onnxruntime's BeamSearch, WhisperBeamSearch, GreedySearch and Sampling: a loop on the host that runs a decoder
/// subgraph, processes its logits and picks the next tokens.
struct Search : Operator {
  Traits traits() const final { return {.is_dynamic = true}; }

  SearchSubgraphs subgraphs;
  int64_t eos;
  int64_t pad;
  /// -1 for none.
  int64_t start_token;
  int64_t no_repeat_ngram_size;

 protected:
  Search(NodeReader& node, int64_t default_model_type);
};

}  // namespace turnout
