#include "graph/fact.h"

#include <utility>

namespace turnout {

Fact Fact::of(DataType type, std::optional<Dims> shape) {
  Fact fact;
  fact.type = type;
  fact.shape = std::move(shape);
  return fact;
}

Fact Fact::of(ConstantPtr constant) {
  Fact fact = of(constant->type(), to_dims(constant->shape()));
  fact.constant = std::move(constant);
  return fact;
}

std::optional<int64_t> Fact::static_size() const {
  const std::optional<Shape> sizes = shape ? to_shape(*shape) : std::nullopt;
  if (!sizes) return std::nullopt;
  return element_count(*sizes);
}

}  // namespace turnout
