#include "providers/cpu/attention/kv_cache.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/process_wide.h"
#include "ops/attention/fused.h"
#include "ops/common/narrow.h"
#include "providers/cpu/halves.h"

namespace turnout::cpu {
namespace {

struct Float8Values {
  Float8Values() {
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = narrow_value(DataType::Float8E4M3FN, bits);
  }
  std::array<float, 256> values;
};

/// A NaN becomes 0, as in a Cast.
int rounded_level(float level, float half_range) {
  return std::isnan(level) ? 0 : static_cast<int>(std::clamp(std::nearbyint(level), -half_range, half_range - 1));
}

}  // namespace

KvCache::KvCache(const VectorKernels& vector, const Tensor& stored, const Tensor* scale, bool is_packed)
    : vector_(vector),
      stored_(stored),
      is_packed_(is_packed),
      groups_(stored.shape()[is_packed ? 2 : 1]),
      heads_(stored.shape()[0] * groups_),
      capacity_(stored.shape()[is_packed ? 1 : 2]),
      size_(stored.shape()[3] * (stored.type() == DataType::UInt8 ? 2 : 1)),
      row_bytes_(stored.shape()[3] * static_cast<int64_t>(element_size(stored.type()))) {
  if (is_float_or_half(stored.type())) return;
  require(scale != nullptr && (scale->size() == 1 || scale->size() == groups_ * size_), ErrorCode::InvalidArgument,
          "a quantised cache needs one scale, or one for each of its {} channels", groups_ * size_);
  scales_.resize(groups_ * size_);
  load_floats(vector, *scale, 0, scale->size(), scales_.data());
  std::fill(scales_.begin() + scale->size(), scales_.end(), scales_.front());
}

std::span<const std::byte> KvCache::bytes(int64_t head, int64_t first, int64_t count) const {
  if (is_packed_) return {};
  head %= heads_;
  count = std::clamp<int64_t>(capacity_ - first, 0, count);
  return {stored_.data<std::byte>() + (head * capacity_ + std::min(first, capacity_)) * row_bytes_,
          static_cast<size_t>(count * row_bytes_)};
}

const float* KvCache::read(int64_t head, int64_t first, int64_t count, float* buffer) const {
  head %= heads_;
  if (is_packed_) {
    const int64_t start = (head / groups_ * capacity_ + first) * groups_ + head % groups_;
    for (int64_t i = 0; i < count; ++i)
      load_floats(vector_, stored_, (start + i * groups_) * size_, size_, buffer + i * size_);
    return buffer;
  }
  if (scales_.empty()) return as_floats(vector_, stored_, (head * capacity_ + first) * size_, count * size_, buffer);
  const auto* codes = reinterpret_cast<const uint8_t*>(bytes(head, first, count).data());
  if (stored_.type() == DataType::Int8) {
    vector_.dequantize(codes, count * size_, {.is_signed = true}, buffer);
  } else if (stored_.type() == DataType::UInt8) {
    for (int64_t i = 0; i < count * size_ / 2; ++i) {
      buffer[2 * i] = static_cast<float>((codes[i] & 15) - 8);
      buffer[2 * i + 1] = static_cast<float>((codes[i] >> 4) - 8);
    }
  } else {
    const std::array<float, 256>& values = process_wide<Float8Values>().values;
    for (int64_t i = 0; i < count * size_; ++i) buffer[i] = values[codes[i]];
  }
  vector_.map_block({ElementOp::Mul}, {{buffer, size_}, {scales_of(head)}, buffer, size_, count, size_});
  return buffer;
}

void KvCache::write(Tensor& stored, int64_t head, int64_t position, float* row) const {
  const int64_t index = head * capacity_ + position;
  if (scales_.empty()) return store_floats(vector_, row, size_, stored, index * size_);
  uint8_t* codes = stored.data<uint8_t>() + index * row_bytes_;
  vector_.map_block({ElementOp::Div}, {{row}, {scales_of(head)}, row, 0, 1, size_});
  if (stored.type() == DataType::Int8) {
    for (int64_t i = 0; i < size_; ++i) codes[i] = static_cast<uint8_t>(rounded_level(row[i], 128));
  } else if (stored.type() == DataType::UInt8) {
    for (int64_t i = 0; i < size_ / 2; ++i)
      codes[i] = static_cast<uint8_t>((rounded_level(row[2 * i], 8) + 8) | (rounded_level(row[2 * i + 1], 8) + 8) << 4);
  } else {
    Tensor target = Tensor::borrow(stored.type(), {size_}, codes);
    to_narrow(Tensor::borrow(DataType::Float32, {size_}, row), target);
  }
}

}  // namespace turnout::cpu
