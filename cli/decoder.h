#pragma once

#include <map>
#include <optional>

#include "turnout/session.h"

namespace turnout::cli {

/// A language model that is fed its own cache. It is known by exporters' names: each input "past..." has an output
/// "present...", and the other inputs are the tokens, and perhaps their mask and their positions.
class Decoder {
 public:
  /// The session must outlive it. `sizes` has those of named dimensions.
  static std::optional<Decoder> of(const Session& session, const std::map<std::string, int64_t>& sizes);

  /// Whether those sizes say how many tokens a step has.
  bool has_tokens_sized_by(const std::map<std::string, int64_t>& sizes) const;
  /// Those of a step with an empty cache.
  std::vector<Input> first_inputs(int64_t tokens) const;

  struct Speed {
    double first_token_ms;
    double tokens_per_second;
  };
  /// Reads a prompt, and then takes one token after another. Which tokens those are does not bear on the time.
  Speed generate(int64_t prompt, int64_t tokens) const;

 private:
  struct Cache {
    const ValueInfo* past;
    std::string present;
    int64_t heads;
    int64_t head_size;
  };

  explicit Decoder(const Session& session) : session_(&session) {}
  std::vector<Input> token_inputs(int64_t held, int64_t tokens) const;
  static Tensor empty_cache(const Cache& cache, int64_t capacity);

  const Session* session_;
  const ValueInfo* ids_ = nullptr;
  const ValueInfo* mask_ = nullptr;
  const ValueInfo* positions_ = nullptr;
  std::vector<Cache> caches_;
};

}  // namespace turnout::cli
