#include <cstring>

#include "ops/common/copy.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

// In bytes. The whole is shared among the threads in pieces of this size.
constexpr int64_t kJoinedPiece = 16 * 1024;

/// Calls `copy(part, offset in the part, offset in the whole, bytes)` for everything that the parts hold.
template <typename Parts, typename Copy>
Launch bind_parts(const Machine& machine, const Tensor& whole, int64_t axis, Parts parts, Copy copy) {
  const auto total = static_cast<int64_t>(whole.byte_size());
  const int64_t rows = AxisSplit(whole.shape(), normalize_axis(axis, whole.shape().size())).outer;
  std::vector<int64_t> lengths;
  lengths.reserve(parts.size());
  for (const Tensor* part : parts) lengths.push_back(static_cast<int64_t>(part->byte_size()) / rows);
  return {[=, &machine](Tensor& /*scratch*/) {
    const int64_t row_bytes = total / rows;
    machine.pool->run_ranges(divide_up(total, kJoinedPiece), kStreamingCost * kJoinedPiece / 4,
                             [&](int64_t first, int64_t last) {
                               const int64_t begin = first * kJoinedPiece;
                               const int64_t end = std::min(total, last * kJoinedPiece);
                               for (int64_t row = begin / row_bytes, at = row * row_bytes; at < end; ++row) {
                                 for (size_t index = 0; index < parts.size(); at += lengths[index++]) {
                                   const int64_t from = std::max(at, begin);
                                   const int64_t bytes = std::min(at + lengths[index], end) - from;
                                   if (bytes > 0) copy(parts[index], row * lengths[index] + from - at, from, bytes);
                                 }
                               }
                             });
  }};
}

/// Short runs are left to the reference implementation, which moves them as elements.
bool is_worth_sharing(const Tensor& whole, int64_t axis, size_t parts) {
  if (whole.type() == DataType::String || whole.byte_size() < 2 * kJoinedPiece) return false;
  return whole.byte_size() / AxisSplit(whole.shape(), normalize_axis(axis, whole.shape().size())).outer >= 32 * parts;
}

}  // namespace

Launch bind_kernel(const Concat& op, const Machine& machine, const Operands& operands) {
  Tensor* whole = &operands.output();
  if (!is_worth_sharing(*whole, op.axis, operands.inputs.size())) return Launch::reference(op, operands);
  return bind_parts(machine, *whole, op.axis, operands.inputs,
                    [whole](const Tensor* part, int64_t from, int64_t to, int64_t bytes) {
                      std::memcpy(whole->data<std::byte>() + to, part->data<std::byte>() + from, bytes);
                    });
}

Launch bind_kernel(const Split& op, const Machine& machine, const Operands& operands) {
  const Tensor* whole = &operands.input(0);
  if (!is_worth_sharing(*whole, op.axis, operands.outputs.size())) return Launch::reference(op, operands);
  return bind_parts(machine, *whole, op.axis, operands.outputs,
                    [whole](Tensor* part, int64_t to, int64_t from, int64_t bytes) {
                      std::memcpy(part->data<std::byte>() + to, whole->data<std::byte>() + from, bytes);
                    });
}

}  // namespace turnout::cpu
