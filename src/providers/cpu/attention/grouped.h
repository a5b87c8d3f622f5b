#pragma once

#include "ops/attention/fused.h"
#include "providers/cpu/attention/kv_cache.h"

// A decoder's attention. The heads of a group go through their keys together, so each key is fetched once; the softmax
// is streamed over tiles of keys, and tiles that no query sees are skipped. A few tokens make too few tasks for the
// threads, so their keys are cut into chunks, whose results are then merged. No cut depends on the number of threads.

namespace turnout::cpu {

struct KeyRange {
  int64_t first;
  int64_t end;
};

struct AttentionProblem {
  int64_t batch;
  int64_t heads;
  int64_t tokens;
  const KvCache& keys;
  const KvCache& values;
  /// Writes one head of one token as floats.
  FunctionRef<void(int64_t row, int64_t head, int64_t token, float* query)> load_query;
  /// The keys that a token sees. Neither bound falls from one token to the next.
  FunctionRef<KeyRange(int64_t row, int64_t token)> visible;
  float scale;
  float softcap;
  /// Optional. It broadcasts to [batch, heads, tokens], and keys past its last column get nothing added.
  const Tensor* bias = nullptr;
  /// Or its one column serves for all.
  bool bias_repeats = false;
  /// Optional: for each head, a further score that has no value.
  const float* sinks = nullptr;
  GroupedAttention::Blind blind = GroupedAttention::Blind::NaN;
  Tensor& output;
  /// Whether that is [batch, tokens, heads, size], and not [batch, heads, tokens, size].
  bool is_output_packed;
};

void attend(const Machine& machine, const AttentionProblem& problem);

}  // namespace turnout::cpu
