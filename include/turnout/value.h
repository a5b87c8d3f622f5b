#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "turnout/tensor.h"

namespace turnout {

/// What a model takes or gives: a tensor, a sequence of values, or nothing (an empty optional).
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : content_(std::move(tensor)) {}
  explicit Value(std::vector<Value> sequence) : content_(std::move(sequence)) {}

  bool is_none() const noexcept { return std::holds_alternative<std::monostate>(content_); }
  bool is_tensor() const noexcept { return std::holds_alternative<Tensor>(content_); }
  bool is_sequence() const noexcept { return std::holds_alternative<std::vector<Value>>(content_); }

  /// These throw Error if the value is of another kind.
  const Tensor& tensor() const;
  Tensor& tensor();
  const std::vector<Value>& sequence() const;
  std::vector<Value>& sequence();

 private:
  std::variant<std::monostate, Tensor, std::vector<Value>> content_;
};

}  // namespace turnout
