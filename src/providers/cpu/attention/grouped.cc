#include "providers/cpu/attention/grouped.h"

#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "providers/cpu/gemm_plan.h"
#include "providers/cpu/halves.h"

namespace turnout::cpu {
namespace {

constexpr float kMaskedOut = -std::numeric_limits<float>::infinity();
// A row is one head of one token. From so many on, transposing a tile of keys pays.
constexpr int64_t kMinPackedRows = 16;
constexpr int64_t kBlockRows = 96;
// In keys. With heads of 64, a tile of keys and one of values fit L1 together.
constexpr int64_t kTile = 64;
constexpr int64_t kChunk = 2 * kTile;

/// What some keys give for some rows: the weighted sum of the values, the largest score, and the sum of the weights.
struct Partial {
  Partial(float* memory, int64_t rows, int64_t width)
      : sums(memory), maxima(sums + padded(rows)), values(maxima + padded(rows)), width(width) {}
  static int64_t padded(int64_t rows) { return round_up(rows, 16); }
  static int64_t size(int64_t rows, int64_t width) { return 2 * padded(rows) + padded(rows * width); }

  float* sums;
  float* maxima;
  float* values;
  int64_t width;
};

/// The heads of one group, for consecutive tokens of one row of the batch.
class QueryBlock {
 public:
  QueryBlock(const VectorKernels& vector, const AttentionProblem& problem, int64_t head, int64_t first_token,
             int64_t tokens)
      : vector_(vector),
        p_(problem),
        head_(head),
        row_(head / problem.keys.groups()),
        group_size_(problem.heads / problem.keys.groups()),
        first_token_(first_token),
        rows_(tokens * group_size_) {}

  int64_t rows() const { return rows_; }
  KeyRange keys() const { return {p_.visible(row_, first_token_).first, p_.visible(row_, token_of(rows_ - 1)).end}; }

  /// In floats.
  int64_t scratch_size() const {
    const int64_t size = std::max(p_.keys.size(), p_.values.size());
    return Partial::padded(rows_ * size) + Partial::padded(rows_) + rows_ * kTile + 2 * kTile * size;
  }

  void attend(KeyRange range, const Partial& result, float* scratch) const {
    const int64_t depth = p_.keys.size();
    float* queries = scratch;
    float* corrections = queries + Partial::padded(rows_ * depth);
    float* scores = corrections + Partial::padded(rows_);
    float* packed = scores + rows_ * kTile;
    float* buffer = packed + kTile * depth;
    for (int64_t r = 0; r < rows_; ++r) p_.load_query(row_, head_of(r), token_of(r), queries + r * depth);
    const float factor = p_.softcap != 0 ? p_.scale / p_.softcap : p_.scale;
    vector_.map_block({ElementOp::Mul}, {{queries}, {&factor, 0, true}, queries, 0, 1, rows_ * depth});
    std::fill_n(result.sums, Partial::padded(rows_), 0.0F);
    std::fill_n(result.maxima, Partial::padded(rows_), kMaskedOut);
    std::fill_n(result.values, rows_ * result.width, 0.0F);

    for (int64_t first = range.first; first < range.end; first += kTile) {
      const int64_t count = std::min(kTile, range.end - first);
      score({p_.keys.read(head_, first, count, buffer), count, depth, queries, rows_, scores, kTile,
             p_.values.bytes(head_, first, count)},
            packed);
      adjust(scores, first, count, buffer);
      vector_.softmax_tile({scores, kTile, rows_, count, 1, {}, result.maxima, result.sums, corrections});
      if (first != range.first)
        vector_.map_block(
            {ElementOp::Mul},
            {{result.values, result.width}, {corrections, 1, true}, result.values, result.width, rows_, result.width});
      vector_.weigh_values({p_.values.read(head_, first, count, buffer), count, result.width, result.values, rows_,
                            scores, kTile, p_.keys.bytes(head_, first + count, kTile)});
    }
  }

  /// Merges `count` partial results, which lie end to end and are overwritten, and writes the output.
  void finish(float* partials, int64_t count) const {
    const int64_t width = p_.values.size();
    const auto partial = [&](int64_t index) {
      return Partial(partials + index * Partial::size(rows_, width), rows_, width);
    };
    for (int64_t r = 0; r < rows_; ++r) {
      const float sink = p_.sinks != nullptr ? p_.sinks[head_of(r)] : kMaskedOut;
      float largest = std::max(sink, std::numeric_limits<float>::lowest());
      for (int64_t i = 0; i < count; ++i) largest = std::max(largest, partial(i).maxima[r]);
      float sum = std::exp(sink - largest);
      for (int64_t i = 0; i < count; ++i) {
        float& weight = partial(i).maxima[r];
        weight = std::exp(weight - largest);
        sum += weight * partial(i).sums[r];
      }
      float* values = partial(0).values + r * width;
      const float share = partial(0).maxima[r] / sum;
      vector_.map_block({ElementOp::Mul}, {{values}, {&share, 0, true}, values, 0, 1, width});
      for (int64_t i = 1; i < count; ++i) {
        float weight = partial(i).maxima[r] / sum;
        vector_.weigh_values({partial(i).values + r * width, 1, width, values, 1, &weight, 0, {}});
      }
      using enum GroupedAttention::Blind;
      if ((sum == 0 && p_.blind != NaN) || (std::isnan(sum) && p_.blind == ZeroAlsoForNaN))
        std::fill_n(values, width, 0.0F);
      const int64_t place = p_.is_output_packed ? (row_ * p_.tokens + token_of(r)) * p_.heads + head_of(r)
                                                : (row_ * p_.heads + head_of(r)) * p_.tokens + token_of(r);
      store_floats(vector_, values, width, p_.output, place * width);
    }
  }

 private:
  int64_t head_of(int64_t r) const { return head_ % p_.keys.groups() * group_size_ + r % group_size_; }
  int64_t token_of(int64_t r) const { return first_token_ + r / group_size_; }

  void score(const CacheTile& tile, float* packed) const {
    if (rows_ < kMinPackedRows) return vector_.score_keys(tile);
    const PanelLayout panels(vector_, tile.size, tile.count);
    panels.pack({tile.entries, 1, tile.size}, packed);
    const Segment whole = {0, tile.size};
    for (int64_t panel = 0; panel < panels.panels(); ++panel) {
      vector_.multiply_panel({.a = tile.vectors,
                              .a_stride = tile.size,
                              .segments = {&whole, 1},
                              .panel = packed + panels.offset(panel),
                              .rows = rows_,
                              .columns = panels.width_of(panel),
                              .c = tile.scores + panels.first_column(panel),
                              .c_stride = kTile,
                              .next_panel = reinterpret_cast<const float*>(tile.next.data()),
                              .next_panel_size = std::ssize(tile.next) / 4});
    }
  }

  /// Applies the soft cap, the bias and the bounds.
  void adjust(float* scores, int64_t first, int64_t count, float* buffer) const {
    if (p_.softcap != 0) {
      vector_.map_block({ElementOp::Tanh}, {{scores, kTile}, {scores, kTile}, scores, kTile, rows_, count});
      vector_.map_block({ElementOp::Mul}, {{scores, kTile}, {&p_.softcap, 0, true}, scores, kTile, rows_, count});
    }
    for (int64_t r = 0; p_.bias != nullptr && r < rows_; ++r) {
      const Shape& shape = p_.bias->shape();
      const int64_t start =
          ((row_ % shape[0] * shape[1] + head_of(r) % shape[1]) * shape[2] + token_of(r) % shape[2]) * shape[3];
      const int64_t columns = p_.bias_repeats ? count : std::min(count, shape[3] - first);
      if (columns <= 0) break;
      const float* bias = p_.bias_repeats ? as_floats(vector_, *p_.bias, start, 1, buffer)
                                          : as_floats(vector_, *p_.bias, start + first, columns, buffer);
      float* row = scores + r * kTile;
      vector_.map_block({ElementOp::Add}, {{row}, {bias, 0, p_.bias_repeats}, row, 0, 1, columns});
    }
    if (p_.visible(row_, first_token_).end >= first + count && p_.visible(row_, token_of(rows_ - 1)).first <= first)
      return;
    for (int64_t token = 0; token < rows_ / group_size_; ++token) {
      const KeyRange seen = p_.visible(row_, first_token_ + token);
      for (int64_t r = token * group_size_; r < (token + 1) * group_size_; ++r) {
        float* row = scores + r * kTile;
        std::fill(row, row + std::clamp<int64_t>(seen.first - first, 0, count), kMaskedOut);
        std::fill(row + std::clamp<int64_t>(seen.end - first, 0, count), row + count, kMaskedOut);
      }
    }
  }

  const VectorKernels& vector_;
  const AttentionProblem& p_;
  int64_t head_;
  int64_t row_;
  int64_t group_size_;
  int64_t first_token_;
  int64_t rows_;
};

/// A rough time in nanoseconds for one key.
double key_cost(const AttentionProblem& problem, int64_t rows) {
  return static_cast<double>(problem.keys.size() + problem.values.size()) * (0.2 + 0.02 * static_cast<double>(rows));
}

void attend_by_blocks(const Machine& machine, const AttentionProblem& problem, int64_t group_size) {
  const int64_t heads = problem.batch * problem.keys.groups();
  const int64_t tokens = std::max<int64_t>(1, kBlockRows / group_size);
  const int64_t blocks = divide_up(problem.tokens, tokens);
  const int64_t width = problem.values.size();
  const auto keys = static_cast<double>(problem.visible(0, problem.tokens - 1).end);
  machine.pool->run_ranges(heads * blocks, keys * key_cost(problem, kBlockRows), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      // Later tokens see more keys, so each is paired with an early one.
      const int64_t turn = task % blocks;
      const int64_t first = (turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2) * tokens;
      const QueryBlock block(machine.vector, problem, task / blocks, first, std::min(tokens, problem.tokens - first));
      const int64_t size = Partial::size(block.rows(), width);
      float* memory = thread_scratch(size + block.scratch_size());
      block.attend(block.keys(), {memory, block.rows(), width}, memory + size);
      block.finish(memory, 1);
    }
  });
}

void attend_by_chunks(const Machine& machine, const AttentionProblem& problem, int64_t rows) {
  const int64_t heads = problem.batch * problem.keys.groups();
  const auto block_of = [&](int64_t head) { return QueryBlock(machine.vector, problem, head, 0, problem.tokens); };
  const auto chunks_in = [](KeyRange keys) { return std::max<int64_t>(1, divide_up(keys.end - keys.first, kChunk)); };
  int64_t chunks = 1;
  for (int64_t head = 0; head < heads; ++head) chunks = std::max(chunks, chunks_in(block_of(head).keys()));
  const int64_t width = problem.values.size();
  const int64_t size = Partial::size(rows, width);
  Tensor partials(DataType::Float32, {heads, chunks, size});
  machine.pool->run_ranges(heads * chunks, kChunk * key_cost(problem, rows), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const QueryBlock block = block_of(task / chunks);
      const KeyRange keys = block.keys();
      if (task % chunks >= chunks_in(keys)) continue;
      const int64_t first = keys.first + task % chunks * kChunk;
      block.attend({first, std::min(keys.end, first + kChunk)}, {partials.data<float>() + task * size, rows, width},
                   thread_scratch(block.scratch_size()));
    }
  });
  machine.pool->run_ranges(heads, 30 * static_cast<double>(rows * chunks), [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head)
      block_of(head).finish(partials.data<float>() + head * chunks * size, chunks_in(block_of(head).keys()));
  });
}

}  // namespace

void attend(const Machine& machine, const AttentionProblem& problem) {
  if (problem.output.size() == 0) return;
  const int64_t group_size = problem.heads / problem.keys.groups();
  const int64_t rows = problem.tokens * group_size;
  problem.tokens == 1 || rows < kMinPackedRows ? attend_by_chunks(machine, problem, rows)
                                               : attend_by_blocks(machine, problem, group_size);
}

}  // namespace turnout::cpu
