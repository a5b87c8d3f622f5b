#pragma once

#include <span>

#include "providers/cpu/context.h"

namespace turnout::cpu {

/// The keys or the values of an attention, [batch, groups, capacity, size], seen as rows of floats. They are stored as
/// floats or halves; or divided by a scale, as Int8, as Float8E4M3FN, or two to a UInt8.
class KvCache {
 public:
  /// `scale` has one element, or one for each channel of each group. It counts only where the cache is quantised.
  /// A packed cache is [batch, capacity, groups, size], of floats or halves, and is only read.
  KvCache(const VectorKernels& vector, const Tensor& stored, const Tensor* scale = nullptr, bool is_packed = false);

  int64_t groups() const { return groups_; }
  int64_t capacity() const { return capacity_; }
  int64_t size() const { return size_; }

  // A `head` counts through the batch and the groups. A batch of one serves every row.

  /// As stored. It ends with the head, so that what lies ahead can be asked for without a check.
  std::span<const std::byte> bytes(int64_t head, int64_t first, int64_t count) const;
  /// Where they lie, or decoded into `buffer`.
  const float* read(int64_t head, int64_t first, int64_t count, float* buffer) const;
  /// `stored` is the tensor that this was made from. `row` is overwritten.
  void write(Tensor& stored, int64_t head, int64_t position, float* row) const;

 private:
  const float* scales_of(int64_t head) const { return scales_.data() + head % groups_ * size_; }

  const VectorKernels& vector_;
  const Tensor& stored_;
  bool is_packed_;
  int64_t groups_;
  int64_t heads_;
  int64_t capacity_;
  int64_t size_;
  int64_t row_bytes_;
  /// [groups, size], or empty.
  std::vector<float> scales_;
};

}  // namespace turnout::cpu
