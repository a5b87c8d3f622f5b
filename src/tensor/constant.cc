#include "tensor/constant.h"

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/memory.h"

namespace turnout {

Constant::Constant(Tensor tensor) : tensor_(std::move(tensor)) {}

Constant::Constant(DataType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const MappedFile> file)
    : tensor_(Tensor::borrow(type, std::move(shape), bytes.data())), is_resident_(false) {
  require(type != DataType::String, ErrorCode::InvalidGraph, "a tensor of strings cannot be stored as raw bytes");
  if (bytes.size() != tensor_.byte_size()) {
    fail(ErrorCode::InvalidGraph, "a {} tensor of shape {} takes {} bytes, but {} are stored", type_name(type),
         to_string(tensor_.shape()), tensor_.byte_size(), bytes.size());
  }
  if (size() > kSmall) {
    file_ = std::move(file);
    return;
  }
  tensor_ = load();
  is_resident_ = true;
  if (file != nullptr) file->release(bytes);
}

Tensor Constant::load() const {
  if (is_resident_) return tensor_;
  const size_t total = tensor_.byte_size();
  const std::shared_ptr<void> memory = allocate_long_lived(total);
  auto* target = static_cast<std::byte*>(memory.get());
  // In pieces, so that an embedding table is never resident twice.
  constexpr size_t kPiece = size_t{8} << 20;
  for (size_t done = 0; done < total; done += kPiece) {
    const std::span piece(tensor_.data<std::byte>() + done, std::min(kPiece, total - done));
    std::memcpy(target + done, piece.data(), piece.size());
    if (file_ != nullptr) file_->release(piece);
  }
  if (type() == DataType::Bool) {
    for (size_t i = 0; i < total; ++i) target[i] = target[i] == std::byte{0} ? std::byte{0} : std::byte{1};
  }
  return Tensor::borrow(type(), shape(), target, memory);
}

Constant Constant::with_shape(Shape shape) const {
  Constant view = *this;
  view.tensor_ = reshaped(tensor_, std::move(shape));
  return view;
}

void Constant::read_in_place(FunctionRef<void(const std::byte*)> reader) const {
  reader(tensor_.data<std::byte>());
  if (file_ != nullptr) file_->release({tensor_.data<std::byte>(), tensor_.byte_size()});
}

}  // namespace turnout
