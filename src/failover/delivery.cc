#include "failover/delivery.h"

#include <algorithm>
#include <functional>

#include "tensor/device.h"

namespace turnout {
namespace {

bool overlaps(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return before(a.data<char>(), b.data<char>() + b.byte_size()) &&
         before(b.data<char>(), a.data<char>() + a.byte_size());
}

int64_t count_overlapping(std::span<const Value> values, const Tensor& memory) {
  int64_t count = 0;
  for (const Value& value : values) {
    if (value.is_sequence()) count += count_overlapping(value.sequence(), memory);
    if (value.is_tensor() && overlaps(value.tensor(), memory)) ++count;
  }
  return count;
}

}  // namespace

InPlaceInputs::InPlaceInputs(std::vector<Value>& inputs, std::span<const Update> updates,
                             std::span<const Delivery> deliveries) {
  for (const Update& update : updates) {
    const auto delivery = std::ranges::find(deliveries, update.output, &Delivery::position);
    if (delivery == deliveries.end() || delivery->target == nullptr || !inputs[update.input].is_tensor()) continue;
    Tensor& input = inputs[update.input].tensor();
    const Tensor& target = *delivery->target;
    if (device_of(input) != nullptr || device_of(target) != nullptr || input.data() != target.data() ||
        input.type() != target.type() || input.shape() != target.shape())
      continue;
    const auto is_there = [&input](const Delivery& each) {
      return each.target != nullptr && overlaps(*each.target, input);
    };
    if (count_overlapping(inputs, input) != 1 || std::ranges::count_if(deliveries, is_there) != 1) continue;
    TensorStorage::allow_update(input);
    targets_.push_back(&target);
  }
}

void InPlaceInputs::detach(Value& result, const Delivery& delivery) const {
  if (!result.is_tensor() || device_of(result.tensor()) != nullptr) return;
  if (delivery.target != nullptr && delivery.target->data() == result.tensor().data()) return;
  if (std::ranges::any_of(targets_, [&result](const Tensor* target) { return overlaps(*target, result.tensor()); }))
    result = result.tensor().clone();
}

}  // namespace turnout
