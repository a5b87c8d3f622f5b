// onnxruntime's operators for scikit-learn's pipelines: distances, and the hashing of features.
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// The differences are squared one by one: |a|² - 2ab + |b|² would cancel for points that lie close together.
struct CDist final : Operator {
  explicit CDist(NodeReader& node) : takes_root(node.choice<bool>("metric", {"sqeuclidean", "euclidean"})) {}

  void infer(Inference& node) const override {
    require_type(node, 0, Types::Floating);
    require_same_types(node, 0);
    const Dims a = node.shape_of_rank(0, 2);
    const Dims b = node.shape_of_rank(1, 2);
    require_equal(a[1], b[1], "the numbers of features");
    node.set_shape(0, {a[0], b[0]});
  }

  void evaluate(const Operands& operands) const override {
    const Tensor a = converted<double>(operands.input(0));
    const Tensor b = converted<double>(operands.input(1));
    Tensor distances = workspace<double>(operands.output());
    const int64_t features = a.shape()[1];
    double* distance = distances.data<double>();
    for (int64_t i = 0; i < a.shape()[0]; ++i) {
      const double* from = a.data<double>() + i * features;
      for (int64_t j = 0; j < b.shape()[0]; ++j) {
        const double* to = b.data<double>() + j * features;
        double sum = 0;
        for (int64_t k = 0; k < features; ++k) sum += (from[k] - to[k]) * (from[k] - to[k]);
        *distance++ = takes_root ? std::sqrt(sum) : sum;
      }
    }
    store(distances, operands.output());
  }

  bool takes_root;
};

/// Austin Appleby's MurmurHash3, in its 32-bit form.
uint32_t murmur_hash(std::string_view bytes, uint32_t hash) {
  for (size_t at = 0; at < bytes.size(); at += 4) {
    const size_t count = std::min<size_t>(bytes.size() - at, 4);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, count);
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (count == 4) hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

struct MurmurHash3 final : Operator {
  explicit MurmurHash3(NodeReader& node)
      : seed(static_cast<uint32_t>(node.integer("seed", 0))), is_unsigned(node.integer("positive", 1) == 1) {}

  void infer(Inference& node) const override {
    node.set_type(0, is_unsigned ? DataType::UInt32 : DataType::Int32);
    const DataType type = node.type(0);
    require(type == DataType::String || element_size(type) >= 4, ErrorCode::InvalidGraph,
            "input 0 must hold strings, or numbers of 32 or 64 bits, but holds {}", type_name(type));
    node.set_shape(0, node.shape(0));
  }

  void evaluate(const Operands& operands) const override {
    const Tensor& x = operands.input(0);
    const size_t width = element_size(x.type());
    for (int64_t i = 0; i < x.size(); ++i) {
      const std::string_view bytes = x.type() == DataType::String ? std::string_view(x.data<std::string>()[i])
                                                                  : std::string_view(x.data<char>() + i * width, width);
      operands.output().data<uint32_t>()[i] = murmur_hash(bytes, seed);
    }
  }

  uint32_t seed;
  bool is_unsigned;
};

constexpr OperatorRow kHashAndDistanceOperators[] = {
    in_domain(kMicrosoftDomain, {"CDist", 1, 2, 1, make<CDist>}),
    in_domain(kMicrosoftDomain, {"MurmurHash3", 1, 1, 1, make<MurmurHash3>}),
};

}  // namespace

OperatorTable microsoft_feature_operators() { return kHashAndDistanceOperators; }

}  // namespace turnout
