#include "providers/gpu/call.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"

namespace turnout::gpu {
namespace {

/// As report_fault() writes it.
struct Fault {
  uint32_t run;
  int32_t size;
  int64_t index;
};

}  // namespace

int64_t groups_for(int64_t items) { return divide_up(items, kGroupSize); }

Call::Call(GpuDevice& device, const Source& source, int64_t groups)
    : device_(&device), function_(&device.function(source)), groups_(narrow(groups)) {}

void Call::append(const void* data, size_t size) {
  parameters_.push_back({words_.size(), size});
  words_.resize(words_.size() + divide_up(static_cast<int64_t>(size), sizeof(uint64_t)));
  std::memcpy(&words_[parameters_.back().word], data, size);
}

void Call::append(Address address) {
  const auto offset = static_cast<int64_t>(address.offset);
  append(&address.memory, sizeof(Memory));
  append(&offset, sizeof(offset));
}

void Call::set(size_t parameter, Address address) {
  std::memcpy(&words_[parameters_[parameter].word], &address.memory, sizeof(Memory));
  words_[parameters_[parameter + 1].word] = address.offset;
}

Call& Call::tensor(const Tensor* operand) {
  if (operand != nullptr) return tensor(Location{operand, 0});
  append(Address());
  return *this;
}

Call& Call::tensor(Location location) {
  if (location.tensor != nullptr) narrow(location.tensor->size());
  moving_.push_back({location, parameters_.size()});
  append(Address());
  return *this;
}

Call& Call::table(const Tensor& values) {
  append(driver_address(address_of(tables_.emplace_back(moved_to(device_, values)))));
  return *this;
}

Call& Call::faults(FaultThrower thrower) {
  thrower_ = thrower;
  fault_ = table(make_vector(std::vector<uint8_t>(sizeof(Fault)))).tables_.back();
  run_parameter_ = parameters_.size();
  return value(runs_);
}

void Call::run(const Tensor& scratch) {
  for (const auto& [location, parameter] : moving_) {
    Address address = driver_address(address_of(location.tensor != nullptr ? *location.tensor : scratch));
    address.offset += location.byte_offset;
    set(parameter, address);
  }
  if (thrower_ != nullptr) {
    // 0 is what the record holds while there has been no fault.
    runs_ = runs_ % UINT32_MAX + 1;
    std::memcpy(&words_[parameters_[run_parameter_].word], &runs_, sizeof(runs_));
  }
  arguments_.clear();
  for (const Parameter& parameter : parameters_) arguments_.push_back({&words_[parameter.word], parameter.size});
  if (groups_ != 0) device_->driver().launch(*function_, groups_, arguments_);
}

void Call::check() const {
  if (thrower_ == nullptr) return;
  Fault fault = {};
  device_->download(address_of(fault_), &fault, sizeof(fault));
  if (fault.run == runs_) thrower_(fault.index, fault.size);
}

Launch Call::launch() {
  const auto call = std::make_shared<Call>(std::move(*this));
  Launch launch = {[call](Tensor& scratch) { call->run(scratch); }};
  if (call->can_fault()) launch.check = [call] { call->check(); };
  return launch;
}

Launch launch_all(std::vector<Call> calls, int64_t scratch_bytes) {
  const auto all = std::make_shared<std::vector<Call>>(std::move(calls));
  const auto run = [all](Tensor& scratch) {
    for (Call& call : *all) call.run(scratch);
  };
  Launch launch = {run, divide_up(scratch_bytes, sizeof(float))};
  if (std::ranges::any_of(*all, &Call::can_fault)) launch.check = [all] { std::ranges::for_each(*all, &Call::check); };
  return launch;
}

}  // namespace turnout::gpu
