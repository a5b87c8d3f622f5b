#pragma once

#include <span>
#include <vector>

#include "compile/placed_model.h"

namespace turnout {

/// Where the caller wants one of the model's outputs.
struct Delivery {
  size_t position;
  Device* device;
  /// What it will be copied to, if anything.
  const Tensor* target = nullptr;
};

/// The inputs of one run that are written in place: those whose memory is the target of their own update, and overlaps
/// no other input or target. A repeat of the run writes the same, so a failover needs no copy of them.
class InPlaceInputs {
 public:
  /// Marks them among `inputs`.
  InPlaceInputs(std::vector<Value>& inputs, std::span<const Update> updates, std::span<const Delivery> deliveries);

  /// Copies a result that lies in one of them, unless that is its target.
  void detach(Value& result, const Delivery& delivery) const;

 private:
  std::vector<const Tensor*> targets_;
};

}  // namespace turnout
