#include "decoder.h"

#include <algorithm>
#include <chrono>
#include <cstring>

namespace turnout::cli {
namespace {

bool has_rank(const ValueInfo& info, size_t rank) { return info.shape && info.shape->size() == rank; }

/// "past_key_values.0.key" and "past.0.key" give "present.0.key"; empty for any other name.
std::string present_for(const std::string& name) {
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (name.starts_with(prefix)) return "present" + name.substr(prefix.size());
  }
  return {};
}

/// [1, count]: first, first + step, ...
Input integer_row(const ValueInfo& info, int64_t count, int64_t first, int64_t step) {
  Tensor row(info.element_type, {1, count});
  for (int64_t i = 0; i < count; ++i) {
    if (info.element_type == DataType::Int64) row.data<int64_t>()[i] = first + i * step;
    if (info.element_type == DataType::Int32) row.data<int32_t>()[i] = static_cast<int32_t>(first + i * step);
  }
  return {info.name, row};
}

}  // namespace

std::optional<Decoder> Decoder::of(const Session& session, const std::map<std::string, int64_t>& sizes) {
  const auto size_of = [&sizes](const Dimension& dimension) {
    const auto given = sizes.find(dimension.name);
    return given != sizes.end() ? given->second : dimension.size;
  };
  Decoder decoder(session);
  for (const ValueInfo& info : session.inputs()) {
    const std::string present = present_for(info.name);
    if (std::ranges::count(session.outputs(), present, &ValueInfo::name) != 0 && has_rank(info, 4)) {
      const std::vector<Dimension>& shape = info.shape.value();
      const std::optional<int64_t> heads = size_of(shape[1]);
      const std::optional<int64_t> head_size = size_of(shape[3]);
      if (!heads || shape[2].size || !head_size) return std::nullopt;
      decoder.caches_.push_back({&info, present, *heads, *head_size});
      continue;
    }
    if (!has_rank(info, 2) || info.shape.value()[1].size ||
        (info.element_type != DataType::Int64 && info.element_type != DataType::Int32))
      return std::nullopt;
    const ValueInfo*& role = info.name.ends_with("mask")         ? decoder.mask_
                             : info.name.starts_with("position") ? decoder.positions_
                                                                 : decoder.ids_;
    if (role != nullptr) return std::nullopt;
    role = &info;
  }
  return decoder.ids_ != nullptr && !decoder.caches_.empty() ? std::optional(decoder) : std::nullopt;
}

bool Decoder::has_tokens_sized_by(const std::map<std::string, int64_t>& sizes) const {
  const auto is_given = [&sizes](const Dimension& dimension) { return sizes.contains(dimension.name); };
  return std::ranges::any_of(ids_->shape.value(), is_given) || is_given(caches_.front().past->shape.value()[2]);
}

Tensor Decoder::empty_cache(const Cache& cache, int64_t capacity) {
  Tensor tensor(cache.past->element_type, {1, cache.heads, capacity, cache.head_size});
  std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

std::vector<Input> Decoder::token_inputs(int64_t held, int64_t tokens) const {
  std::vector<Input> inputs = {integer_row(*ids_, tokens, 1, 0)};
  if (mask_ != nullptr) inputs.push_back(integer_row(*mask_, held + tokens, 1, 0));
  if (positions_ != nullptr) inputs.push_back(integer_row(*positions_, tokens, held, 1));
  return inputs;
}

std::vector<Input> Decoder::first_inputs(int64_t tokens) const {
  std::vector<Input> inputs = token_inputs(0, tokens);
  for (const Cache& cache : caches_) inputs.push_back({cache.past->name, empty_cache(cache, 0)});
  return inputs;
}

Decoder::Speed Decoder::generate(int64_t prompt, int64_t tokens) const {
  // GroupQueryAttention takes one buffer as both past and present. Other attentions make a longer cache at each step.
  const bool shares_buffers =
      std::ranges::count(session_->placement().nodes, "GroupQueryAttention", &PlacedNode::op_type) != 0;
  std::vector<StoredValue> pasts;
  std::vector<BoundOutput> outputs;
  for (const Cache& cache : caches_) {
    pasts.emplace_back(empty_cache(cache, shares_buffers ? prompt + tokens : 0));
    outputs.push_back({cache.present, {}, shares_buffers ? std::optional(pasts.back()) : std::nullopt});
  }
  for (const ValueInfo& output : session_->outputs()) {
    if (std::ranges::count(caches_, output.name, &Cache::present) == 0) outputs.push_back({output.name});
  }
  const auto milliseconds_of_step = [&](int64_t held, int64_t count) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<BoundInput> inputs;
    for (Input& input : token_inputs(held, count)) inputs.push_back({input.name, StoredValue(std::move(input.value))});
    for (size_t i = 0; i < caches_.size(); ++i) inputs.push_back({caches_[i].past->name, pasts[i]});
    pasts = session_->run_bound(inputs, outputs);
    pasts.resize(caches_.size());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  const double first = milliseconds_of_step(0, prompt);
  double rest = 0;
  for (int64_t token = 0; token < tokens; ++token) rest += milliseconds_of_step(prompt + token, 1);
  return {first, 1000 * static_cast<double>(tokens) / rest};
}

}  // namespace turnout::cli
