#include <algorithm>
#include <unordered_map>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// Counts the n-grams of a pool. Words are numbered once, and the n-grams are paths in a tree of those numbers.
class TfIdfVectorizer final : public Operator {
 public:
  explicit TfIdfVectorizer(NodeReader& node)
      : mode_(node.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        shortest_(node.integer("min_gram_length")),
        longest_(node.integer("max_gram_length")),
        most_skipped_(node.integer("max_skip_count")),
        takes_strings_(node.has("pool_strings")) {
    require(shortest_ > 0 && shortest_ <= longest_ && most_skipped_ >= 0, ErrorCode::InvalidGraph,
            "the lengths of the n-grams must be positive and in order, and max_skip_count may not be negative");
    require(takes_strings_ != node.has("pool_int64s"), ErrorCode::InvalidGraph,
            "exactly one of pool_strings and pool_int64s is required");
    std::vector<int32_t> pool;
    for (const std::string& word : node.texts("pool_strings")) pool.push_back(number_word(strings_, word));
    for (const int64_t word : node.integers("pool_int64s")) pool.push_back(number_word(integers_, word));
    read_ngrams(node, pool);
  }

  void infer(Inference& node) const override {
    node.set_type(0, DataType::Float32);
    if (!takes_strings_) require_type(node, 0, Types::Index);
    require(!takes_strings_ || node.type(0) == DataType::String, ErrorCode::InvalidGraph,
            "a pool of strings needs an input of strings");
    Dims shape = node.shape(0);
    require(shape.size() == 1 || shape.size() == 2, ErrorCode::InvalidArgument,
            "the input must have rank 1 or 2, but has {}", shape.size());
    shape.back() = width_;
    node.set_shape(0, std::move(shape));
  }

  void evaluate(const Operands& operands) const override {
    const Tensor& x = operands.input(0);
    std::vector<int32_t> words;
    words.reserve(x.size());
    if (takes_strings_) {
      // Rows are filled up with one word, which is looked up once for each stretch.
      const auto* texts = x.data<std::string>();
      for (int64_t i = 0; i < x.size(); ++i)
        words.push_back(i > 0 && texts[i] == texts[i - 1] ? words.back() : find(strings_, texts[i]));
    } else {
      for (const int64_t word : to_integers(x)) words.push_back(find(integers_, word));
    }
    const int64_t length = x.shape().back();
    std::vector<const Gram*> found;
    for (int64_t row = 0; row < operands.output().size() / width_; ++row) {
      float* y = operands.output().data<float>() + row * width_;
      std::fill_n(y, width_, 0.0F);
      found.clear();
      for_each_ngram(std::span(words).subspan(row * length, length), [&](const Gram& gram) {
        if (y[gram.column]++ == 0) found.push_back(&gram);
      });
      if (mode_ == Mode::Tf) continue;
      for (const Gram* gram : found) y[gram->column] = gram->weight * (mode_ == Mode::Idf ? 1 : y[gram->column]);
    }
  }

 private:
  enum class Mode { Tf, Idf, TfIdf };
  static constexpr int32_t kAbsent = -1;

  /// A node of the tree. The first ones are the single words, by their numbers.
  struct Gram {
    int64_t column = kAbsent;
    float weight = 1;
    bool has_longer = false;
  };

  template <typename Key>
  static int32_t find(const std::unordered_map<Key, int32_t>& numbers, const Key& key) {
    const auto entry = numbers.find(key);
    return entry != numbers.end() ? entry->second : kAbsent;
  }

  /// A new key gets a new node.
  template <typename Key>
  int32_t number_word(std::unordered_map<Key, int32_t>& numbers, const Key& key) {
    const auto [entry, is_new] = numbers.try_emplace(key, static_cast<int32_t>(grams_.size()));
    if (is_new) grams_.emplace_back();
    return entry->second;
  }

  static int64_t branch(int32_t gram, int32_t word) { return int64_t{gram} << 32 | word; }

  void read_ngrams(const NodeReader& node, const std::vector<int32_t>& pool) {
    const std::vector<int64_t> columns = node.integers("ngram_indexes");
    const std::vector<float> weights = node.reals("weights");
    require(weights.empty() || weights.size() == columns.size(), ErrorCode::InvalidGraph,
            "weights and ngram_indexes must have one length");
    for (const int64_t column : columns) {
      require(column >= 0, ErrorCode::InvalidGraph, "ngram_indexes may not be negative");
      width_ = std::max(width_, checked_add(column, 1));
    }
    std::vector<int64_t> starts = node.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    require(starts[0] >= 0 && std::is_sorted(starts.begin(), starts.end()), ErrorCode::InvalidGraph,
            "ngram_counts must be rising positions in the pool");
    size_t index = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t first = starts[length - 1]; first < starts[length]; first += length, ++index) {
        require(first + length <= starts[length] && index < columns.size(), ErrorCode::InvalidGraph,
                "the pool does not fit ngram_counts and ngram_indexes");
        int32_t gram = pool[first];
        for (int64_t i = 1; i < length; ++i) {
          grams_[gram].has_longer = true;
          gram = number_word(branches_, branch(gram, pool[first + i]));
        }
        grams_[gram].column = columns[index];
        if (!weights.empty()) grams_[gram].weight = weights[index];
      }
    }
  }

  template <typename Visit>
  void for_each_ngram(std::span<const int32_t> words, const Visit& visit) const {
    const int64_t count = std::ssize(words);
    for (int64_t first = 0; first < count; ++first) {
      if (words[first] == kAbsent) continue;
      const Gram& single = grams_[words[first]];
      if (shortest_ == 1 && single.column != kAbsent) visit(single);
      for (int64_t step = 1; single.has_longer && step - 1 <= most_skipped_ && first + step < count; ++step) {
        int32_t gram = words[first];
        for (int64_t length = 2, at = first + step; length <= longest_ && at < count && words[at] != kAbsent;
             ++length, at += step) {
          gram = find(branches_, branch(gram, words[at]));
          if (gram == kAbsent) break;
          if (length >= shortest_ && grams_[gram].column != kAbsent) visit(grams_[gram]);
        }
      }
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  bool takes_strings_;
  int64_t width_ = 0;
  std::vector<Gram> grams_;
  std::unordered_map<std::string, int32_t> strings_;
  std::unordered_map<int64_t, int32_t> integers_;
  std::unordered_map<int64_t, int32_t> branches_;
};

constexpr OperatorRow kTfIdfOperators[] = {
    {"TfIdfVectorizer", 9, 1, 1, make<TfIdfVectorizer>},
};

}  // namespace

OperatorTable tf_idf_operators() { return kTfIdfOperators; }

}  // namespace turnout
