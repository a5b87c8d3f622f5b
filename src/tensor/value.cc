#include "turnout/value.h"

#include "base/error.h"

namespace turnout {
namespace {

const char* kind_name(const Value& value) {
  if (value.is_tensor()) return "a tensor";
  if (value.is_map()) return "a map";
  return value.is_sequence() ? "a sequence" : "an empty optional";
}

}  // namespace

const Tensor& Value::tensor() const {
  if (!is_tensor()) fail(ErrorCode::InvalidArgument, "expected a tensor, got {}", kind_name(*this));
  return std::get<Tensor>(content_);
}

Tensor& Value::tensor() { return const_cast<Tensor&>(std::as_const(*this).tensor()); }

const std::vector<Value>& Value::sequence() const {
  if (!is_sequence()) fail(ErrorCode::InvalidArgument, "expected a sequence, got {}", kind_name(*this));
  return std::get<std::vector<Value>>(content_);
}

std::vector<Value>& Value::sequence() { return const_cast<std::vector<Value>&>(std::as_const(*this).sequence()); }

const Map& Value::map() const {
  if (!is_map()) fail(ErrorCode::InvalidArgument, "expected a map, got {}", kind_name(*this));
  return *std::get<std::shared_ptr<const Map>>(content_);
}

}  // namespace turnout
