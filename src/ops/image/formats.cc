#include "ops/image/formats.h"

#include "base/error.h"
#include "base/memory_budget.h"

namespace turnout::image {

Picture::Picture(int64_t height, int64_t width) : height(height), width(width) {
  require_sound(height > 0 && width > 0);
  require(height <= kMaxPixels / width, ErrorCode::InvalidArgument, "an image of {} by {} has more than {} pixels",
          width, height, kMaxPixels);
  require_memory(height * width * 3);
  colours.resize(height * width * 3);
}

Bytes part_of(Bytes file, uint64_t offset, uint64_t size) {
  require_sound(offset <= file.size() && size <= file.size() - offset);
  return file.subspan(offset, size);
}

uint32_t big_endian(Bytes file, uint64_t offset, size_t size) {
  uint32_t value = 0;
  for (const uint8_t byte : part_of(file, offset, size)) value = value << 8 | byte;
  return value;
}

uint32_t little_endian(Bytes file, uint64_t offset, size_t size) {
  const Bytes bytes = part_of(file, offset, size);
  uint32_t value = 0;
  for (size_t i = size; i-- > 0;) value = value << 8 | bytes[i];
  return value;
}

}  // namespace turnout::image
