#include "ops/generation/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ops/generation/logits_processor.h"

namespace turnout {

void Sampler::filter(std::span<float> scores) const {
  const float total = log_sum_exp(scores);
  require(std::isfinite(total), ErrorCode::InvalidArgument,
          "the decoder's logits give no probabilities to sample from");
  std::vector<std::pair<float, int64_t>> ranked(scores.size());
  for (int64_t token = 0; token < std::ssize(scores); ++token) ranked[token] = {scores[token], token};
  std::ranges::sort(ranked);
  if (settings_.counts_from_top) std::ranges::reverse(ranked);
  float sum = 0;
  for (int64_t rank = 0; const auto& [score, token] : ranked) {
    const float before = std::exchange(sum, sum + std::exp(score - total));
    const bool may_go = rank == 0 || std::ssize(ranked) - rank > settings_.min_tokens_to_keep;
    if (settings_.counts_from_top ? before > settings_.top_p : may_go && sum <= 1 - settings_.top_p)
      scores[token] = settings_.filter_value;
    ++rank;
  }
}

int64_t Sampler::draw(std::span<float> scores) {
  filter(scores);
  const double largest = std::ranges::max(scores);
  std::vector<double> bounds(scores.size());
  for (size_t token = 0; token < scores.size(); ++token) bounds[token] = std::exp(scores[token] - largest);
  std::partial_sum(bounds.begin(), bounds.end(), bounds.begin());
  const double drawn = std::uniform_real_distribution<double>(0, 1)(engine_) * bounds.back();
  return std::upper_bound(bounds.begin(), bounds.end() - 1, drawn) - bounds.begin();
}

}  // namespace turnout
