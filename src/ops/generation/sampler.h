#pragma once

#include <cstdint>
#include <random>
#include <span>

namespace turnout {

/// Top-p sampling, with the random numbers that onnxruntime draws for the same seed.
class Sampler {
 public:
  struct Settings {
    float top_p = 0;
    /// The score of a token that is filtered out.
    float filter_value = 0;
    int64_t min_tokens_to_keep = 0;
    /// The attribute `custom`: the likeliest tokens are counted up to top_p, and not the others up to 1 - top_p.
    bool counts_from_top = false;
  };

  Sampler(const Settings& settings, uint32_t seed) : settings_(settings), engine_(seed) {}

  /// Filters `scores` in place, and draws a token.
  int64_t draw(std::span<float> scores);

 private:
  void filter(std::span<float> scores) const;

  Settings settings_;
  std::minstd_rand0 engine_;
};

}  // namespace turnout
