#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "turnout/tensor.h"

namespace turnout {

/// Two vectors of one length. The keys are int64 or strings.
struct Map {
  Tensor keys;
  Tensor values;
};

/// What a model takes or gives: a tensor, a sequence of values, a map, or nothing (an empty optional).
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : content_(std::move(tensor)) {}
  explicit Value(std::vector<Value> sequence) : content_(std::move(sequence)) {}
  explicit Value(Map map) : content_(std::make_shared<const Map>(std::move(map))) {}

  bool is_none() const noexcept { return std::holds_alternative<std::monostate>(content_); }
  bool is_tensor() const noexcept { return std::holds_alternative<Tensor>(content_); }
  bool is_sequence() const noexcept { return std::holds_alternative<std::vector<Value>>(content_); }
  bool is_map() const noexcept { return std::holds_alternative<std::shared_ptr<const Map>>(content_); }

  /// These throw Error if the value is of another kind.
  const Tensor& tensor() const;
  Tensor& tensor();
  const std::vector<Value>& sequence() const;
  std::vector<Value>& sequence();
  const Map& map() const;

 private:
  std::variant<std::monostate, Tensor, std::vector<Value>, std::shared_ptr<const Map>> content_;
};

}  // namespace turnout
