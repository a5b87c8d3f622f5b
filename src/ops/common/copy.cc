#include "ops/common/copy.h"

#include <algorithm>

namespace turnout {
namespace {

template <typename T>
void copy_row(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::copy_n(from, count, to);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

/// Positions along an axis that read consecutive source indices, or that are all kOutside.
struct Run {
  int64_t first;
  int64_t length;
};

std::vector<Run> find_runs(const std::vector<int64_t>& indices) {
  std::vector<Run> runs;
  for (const int64_t index : indices) {
    const bool continues =
        !runs.empty() && index == (runs.back().first == kOutside ? kOutside : runs.back().first + runs.back().length);
    if (!continues) runs.push_back({index, 0});
    ++runs.back().length;
  }
  return runs;
}

template <typename T>
class MappedCopy {
 public:
  /// `last` is the map of the last axis in `maps`; the axes after it move as one block.
  MappedCopy(const Shape& shape, std::span<const AxisMap> maps, const std::vector<int64_t>& last, T filler)
      : shape_(shape),
        strides_(contiguous_strides(shape)),
        maps_(maps),
        last_(last),
        runs_(find_runs(last)),
        filler_(std::move(filler)),
        slab_sizes_(maps.size(), strides_[maps.size() - 1]) {
    for (size_t axis = maps.size() - 1; axis > 0; --axis) slab_sizes_[axis - 1] = slab_sizes_[axis] * length(axis);
  }

  void copy(size_t axis, const T* from, T* to) const {
    if (axis + 1 == maps_.size()) return copy_last(from, to);
    const AxisMap& map = maps_[axis];
    const int64_t slab = slab_sizes_[axis];
    for (int64_t i = 0, count = length(axis); i < count; ++i, to += slab) {
      const int64_t index = map ? (*map)[i] : i;
      if (index == kOutside) {
        std::fill_n(to, slab, filler_);
      } else if (map && i > 0 && (*map)[i - 1] == index) {
        std::copy_n(to - slab, slab, to);
      } else {
        copy(axis + 1, from + index * strides_[axis], to);
      }
    }
  }

 private:
  int64_t length(size_t axis) const {
    const AxisMap& map = maps_[axis];
    return map ? std::ssize(*map) : shape_[axis];
  }

  void copy_last(const T* from, T* to) const {
    // A call to memmove costs as much as this many single elements.
    constexpr size_t kShortRun = 8;
    const int64_t block = slab_sizes_.back();
    if (block == 1 && runs_.size() * kShortRun > last_.size()) {
      for (const int64_t index : last_) *to++ = index == kOutside ? filler_ : from[index];
      return;
    }
    for (const Run& run : runs_) {
      const int64_t count = run.length * block;
      to = run.first == kOutside ? std::fill_n(to, count, filler_) : std::copy_n(from + run.first * block, count, to);
    }
  }

  const Shape& shape_;
  Strides strides_;
  std::span<const AxisMap> maps_;
  const std::vector<int64_t>& last_;
  std::vector<Run> runs_;
  T filler_;
  std::vector<int64_t> slab_sizes_;
};

/// Copies `rows` rows of `length` elements. The steps are from one row to the next.
void copy_rows(const Tensor& source, int64_t from, int64_t from_step, Tensor& target, int64_t to, int64_t to_step,
               int64_t rows, int64_t length) {
  if (length == 0) return;
  with_carrier_type(source.type(), [&]<typename T>(const T&) {
    const T* x = source.data<T>() + from;
    T* y = target.data<T>() + to;
    if (length == 1) return copy_row(x, from_step, y, to_step, rows);
    for (int64_t row = 0; row < rows; ++row) std::copy_n(x + row * from_step, length, y + row * to_step);
  });
}

}  // namespace

AxisSplit::AxisSplit(const Shape& shape, size_t first, size_t last)
    : outer(element_count(std::span(shape).first(first))),
      size(element_count(std::span(shape).subspan(first, last - first))),
      inner(element_count(std::span(shape).subspan(last))) {}

void AxisSplit::for_each_lane(FunctionRef<void(int64_t, int64_t)> visit) const {
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t i = 0; i < inner; ++i) visit(o * size * inner + i, o * inner + i);
  }
}

void copy_box(const Shape& box, const Tensor& source, const BoxLayout& from, Tensor& target, const BoxLayout& to) {
  const LoopNest nest(box, {from.strides, to.strides});
  with_carrier_type(source.type(), [&]<typename T>(const T&) {
    nest.for_each_row([&](const int64_t* offsets) {
      copy_row(source.data<T>() + from.offset + offsets[0], nest.strides[0].back(),
               target.data<T>() + to.offset + offsets[1], nest.strides[1].back(), nest.sizes.back());
    });
  });
}

void copy_box(const Shape& box, const Tensor& source, const BoxLayout& from, Tensor& target) {
  copy_box(box, source, from, target, {contiguous_strides(box)});
}

void fill(Tensor& target, const Tensor* value) {
  with_carrier_type(target.type(), [&]<typename T>(const T& zero) {
    const T element = value != nullptr ? *value->data<T>() : zero;
    std::fill_n(target.data<T>(), target.size(), element);
  });
}

Tensor zeros(DataType type, Shape shape) {
  Tensor tensor(type, std::move(shape));
  fill(tensor, nullptr);
  return tensor;
}

Tensor transposed(const Tensor& source, std::span<const int64_t> order) {
  Tensor result(source.type(), permuted(source.shape(), order));
  copy_box(result.shape(), source, {permuted(contiguous_strides(source.shape()), order)}, result);
  return result;
}

void copy_mapped(const Tensor& source, std::span<const AxisMap> maps, const Tensor* filler, Tensor& target) {
  for (; !maps.empty(); maps = maps.first(maps.size() - 1)) {
    const AxisMap& last = maps.back();
    if (!last) continue;
    const std::vector<int64_t>& indices = *last;
    return with_carrier_type(source.type(), [&]<typename T>(const T& zero) {
      const MappedCopy<T> plan(source.shape(), maps, indices, filler != nullptr ? *filler->data<T>() : zero);
      plan.copy(0, source.data<T>(), target.data<T>());
    });
  }
  copy_elements(source, target);
}

void concatenate(std::span<const Tensor* const> parts, size_t axis, Tensor& target) {
  const AxisSplit whole(target.shape(), axis);
  int64_t offset = 0;
  for (const Tensor* part : parts) {
    if (part->size() == 0) continue;
    const int64_t length = part->size() / whole.outer;
    copy_rows(*part, 0, length, target, offset, whole.size * whole.inner, whole.outer, length);
    offset += length;
  }
}

void split(const Tensor& source, size_t axis, std::span<Tensor* const> parts) {
  const AxisSplit whole(source.shape(), axis);
  int64_t offset = 0;
  for (Tensor* part : parts) {
    if (part->size() == 0) continue;
    const int64_t length = part->size() / whole.outer;
    copy_rows(source, offset, whole.size * whole.inner, *part, 0, length, whole.outer, length);
    offset += length;
  }
}

}  // namespace turnout
