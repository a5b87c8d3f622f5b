#include <cstring>

#include "ops/common/checks.h"
#include "providers/cpu/attention/grouped.h"
#include "providers/cpu/halves.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

/// One run. Everything is checked before the cache is written, since that may be the caller's only copy.
class DecoderStep {
  using enum CachedAttention::Input;

 public:
  DecoderStep(const CachedAttention& op, const Machine& machine, const Operands& operands)
      : op_(op),
        machine_(machine),
        operands_(operands),
        tokens_(operands.input(Query).shape()[1]),
        fresh_(operands.optional_input(Key) != nullptr ? operands.input(Key).shape()[1] : tokens_),
        held_(operands.optional_input(PastKey) != nullptr ? operands.input(PastKey).shape()[2] : 0),
        only_borrows_(operands.output(1).shape()[2] < held_),
        caches_{cache_of(0), cache_of(1)} {
    place_rows();
    if (op.rotates) find_angles();
    for (const size_t part : {0, 1}) norms_[part] = floats_of(QueryNorm + part);
  }

  void append() {
    if (only_borrows_) return;
    const int64_t heads = std::ssize(rows_) * op_.groups;
    const auto is_in_place = [this](size_t part) {
      return held_ != 0 && operands_.input(PastKey + part).data() == operands_.output(1 + part).data();
    };
    const double cost = kStreamingCost * static_cast<double>(caches_[0].capacity() * op_.head_size);
    for (const size_t part : {0, 1}) {
      if (is_in_place(part)) continue;
      machine_.pool->run_ranges(heads, cost, [&](int64_t begin, int64_t end) {
        for (int64_t head = begin; head < end; ++head) copy_past(part, head);
      });
    }
    machine_.pool->run_ranges(heads * fresh_, 2 * static_cast<double>(op_.head_size), [&](int64_t begin, int64_t end) {
      float* vector = thread_scratch(op_.head_size);
      for (int64_t item = begin; item < end; ++item) {
        const int64_t head = item / fresh_;
        const int64_t token = item % fresh_;
        const Row& row = rows_[head / op_.groups];
        for (size_t part = 0; part < 2 && token < row.count; ++part) {
          load(Key + part, head / op_.groups, head % op_.groups, token, vector);
          caches_[part].write(operands_.output(1 + part), head, row.start + token, vector);
        }
      }
    });
  }

  void attend_to_cache() const {
    std::vector<float> sinks = floats_of(Sink);
    if (op_.is_smooth) sinks.resize(op_.heads);
    const auto load_query = [this](int64_t row, int64_t head, int64_t token, float* target) {
      load(Query, row, head, token, target);
    };
    const auto visible = [this](int64_t index, int64_t token) {
      // A query in the padding sees what the last token sees.
      const Row& row = rows_[index];
      const int64_t end = 1 + (op_.is_causal ? std::min(row.first_query + token, row.last) : row.last);
      return KeyRange{op_.window > 0 ? std::max<int64_t>(0, end - op_.window) : 0, end};
    };
    attend(machine_, {.batch = std::ssize(rows_),
                      .heads = op_.heads,
                      .tokens = tokens_,
                      .keys = caches_[0],
                      .values = caches_[1],
                      .load_query = load_query,
                      .visible = visible,
                      .scale = op_.scale,
                      .softcap = op_.softcap,
                      .bias = operands_.optional_input(ScoreBias),
                      .sinks = sinks.empty() ? nullptr : sinks.data(),
                      .output = operands_.output(),
                      .is_output_packed = true});
  }

 private:
  /// The positions of one row of the batch: of its last token, of its first query, and of its new keys.
  struct Row {
    int64_t last;
    int64_t first_query;
    int64_t start;
    int64_t count;
  };

  KvCache cache_of(size_t part) const {
    return {machine_.vector, only_borrows_ ? operands_.input(PastKey + part) : operands_.output(1 + part),
            operands_.optional_input(KeyScale + part)};
  }

  std::vector<float> floats_of(size_t index) const {
    const Tensor* tensor = operands_.optional_input(index);
    std::vector<float> floats(tensor != nullptr ? tensor->size() : 0);
    if (tensor != nullptr) load_floats(machine_.vector, *tensor, 0, tensor->size(), floats.data());
    return floats;
  }

  void place_rows() {
    const Tensor* given = operands_.optional_input(QueryLengths);
    const std::vector<int64_t> lengths = given != nullptr ? to_integers(*given) : std::vector<int64_t>();
    const int64_t capacity = caches_[0].capacity();
    for (const int64_t last : to_integers(operands_.input(LastPositions))) {
      const int64_t count = given != nullptr ? lengths[rows_.size()] : fresh_;
      require(last >= 0 && last < capacity, ErrorCode::InvalidArgument,
              "the last position {} in seqlens_k is out of range for a cache of {}", last, capacity);
      require(count >= 0 && count <= fresh_, ErrorCode::InvalidArgument,
              "a length of {} is out of range for a chunk of {} tokens", count, fresh_);
      // A prompt that is shorter than the batch's longest is padded at its end.
      const int64_t start = std::max<int64_t>(0, last + 1 - count);
      require(start <= held_, ErrorCode::InvalidArgument,
              "seqlens_k puts new tokens at position {}, which is out of range for a past of {}", start, held_);
      const int64_t first_query = given != nullptr ? start : std::max<int64_t>(0, last + 1 - tokens_);
      rows_.push_back({last, first_query, start, std::min(count, capacity - start)});
    }
  }

  /// Looks up the cosines and the sines of each token.
  void find_angles() {
    const Tensor& cos = operands_.input(Cos);
    pairs_ = cos.shape()[1];
    require(pairs_ > 0 && pairs_ <= op_.head_size / 2, ErrorCode::InvalidArgument,
            "{} pairs do not fit a head of size {}", pairs_, op_.head_size);
    const Tensor* given = operands_.optional_input(Positions);
    const std::vector<int64_t> positions = given != nullptr ? to_integers(*given) : std::vector<int64_t>();
    const Shape shape = given != nullptr ? given->shape() : Shape{1, 1};
    require(
        shape.size() == 2 && (shape[0] == 1 || shape[0] == std::ssize(rows_)) && (shape[1] == 1 || shape[1] >= tokens_),
        ErrorCode::InvalidArgument, "position_ids must have a position for each token");
    const bool is_chunked = operands_.optional_input(QueryLengths) != nullptr;
    // Every row of a first prompt counts on from the first position.
    const bool counts_on = !is_chunked && only_integer(operands_.input(TotalLength)) == tokens_;
    angles_.resize(rows_.size() * tokens_ * 2 * pairs_);
    float* target = angles_.data();
    for (int64_t row = 0; row < std::ssize(rows_); ++row) {
      for (int64_t token = 0; token < tokens_; ++token, target += 2 * pairs_) {
        const int64_t own = rows_[row].first_query + token;
        int64_t position = own;
        if (given != nullptr)
          position = counts_on ? std::min(positions[0], cos.shape()[0]) + token
                               : positions[row % shape[0] * shape[1] + token % shape[1]];
        // The padding of a chunk may lie beyond the tables.
        position = normalize_index(is_chunked && own > rows_[row].last ? 0 : position, cos.shape()[0]);
        load_floats(machine_.vector, cos, position * pairs_, pairs_, target);
        load_floats(machine_.vector, operands_.input(Sin), position * pairs_, pairs_, target + pairs_);
      }
    }
  }

  /// One head of the query, the key or the value of a token, normalised and rotated.
  void load(size_t part, int64_t row, int64_t head, int64_t token, float* target) const {
    const bool is_packed = operands_.optional_input(Key) == nullptr;
    const Tensor& source = operands_.input(is_packed ? size_t{Query} : part);
    if (is_packed && part != Query) head += op_.heads + (part == Value ? op_.groups : 0);
    const int64_t size = op_.head_size;
    load_floats(machine_.vector, source, (row * source.shape()[1] + token) * source.shape()[2] + head * size, size,
                target);
    if (part == Value) return;
    if (!norms_[part].empty())
      machine_.vector.normalize_rows(
          {target, norms_[part].data(), nullptr, target, 1, size, op_.epsilons[part], false});
    if (!op_.rotates) return;
    const float* cos = angles_.data() + (row * tokens_ + token) * 2 * pairs_;
    machine_.vector.rotate({target, target, cos, cos + pairs_, pairs_, op_.is_interleaved});
  }

  /// Copies the entries in front of the new ones, and clears those behind.
  void copy_past(size_t part, int64_t head) const {
    const Row& row = rows_[head / op_.groups];
    Tensor& present = operands_.output(1 + part);
    const size_t bytes = present.shape()[3] * element_size(present.type());
    const int64_t capacity = present.shape()[2];
    std::byte* target = present.data<std::byte>() + head * capacity * bytes;
    if (row.start != 0)
      std::memcpy(target, operands_.input(PastKey + part).data<std::byte>() + head * held_ * bytes, row.start * bytes);
    std::memset(target + (row.start + row.count) * bytes, 0, (capacity - row.start - row.count) * bytes);
  }

  const CachedAttention& op_;
  const Machine& machine_;
  const Operands& operands_;
  int64_t tokens_;
  int64_t fresh_;
  int64_t held_;
  bool only_borrows_;
  KvCache caches_[2];
  std::vector<Row> rows_;
  std::vector<float> norms_[2];
  int64_t pairs_ = 0;
  /// For each token, its cosines and then its sines.
  std::vector<float> angles_;
};

}  // namespace

Launch bind_kernel(const CachedAttention& op, const Machine& machine, const Operands& operands) {
  return {[&op, &machine, operands](Tensor& /*scratch*/) {
    DecoderStep step(op, machine, operands);
    step.append();
    step.attend_to_cache();
  }};
}

}  // namespace turnout::cpu
