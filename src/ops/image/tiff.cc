#include <algorithm>
#include <map>

#include "base/error.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

/// The fields of a TIFF's first image.
class TiffDirectory {
 public:
  enum Tag : uint32_t {
    Width = 256,
    Height,
    Bits,
    Compression,
    Colours = 262,
    StripOffsets = 273,
    Channels = 277,
    StripRows,
    Planes = 284,
    TileWidth = 322
  };

  explicit TiffDirectory(Bytes file) : file_(file), read_(file[0] == 'I' ? little_endian : big_endian) {
    const uint64_t start = read_(file, 4, 4);
    for (uint64_t i = 0; i < read_(file, start, 2); ++i)
      entries_.emplace(read_(file, start + 2 + 12 * i, 2), start + 2 + 12 * i);
  }

  int64_t value(Tag tag, int64_t fallback, uint64_t index = 0) const {
    const auto entry = entries_.find(tag);
    if (entry == entries_.end()) return fallback;
    const uint32_t type = read_(file_, entry->second + 2, 2);
    const uint64_t count = read_(file_, entry->second + 4, 4);
    require_sound((type == 1 || type == 3 || type == 4) && index < count);
    const size_t size = type == 3 ? 2 : type;
    const uint64_t first = count * size <= 4 ? entry->second + 8 : read_(file_, entry->second + 8, 4);
    return read_(file_, first + index * size, size);
  }

 private:
  Bytes file_;
  uint32_t (*read_)(Bytes, uint64_t, size_t);
  std::map<uint32_t, uint64_t> entries_;
};

}  // namespace

Picture decode_tiff(Bytes file) {
  using Tag = TiffDirectory::Tag;
  const TiffDirectory fields(file);
  const int64_t colours = fields.value(Tag::Colours, 1);
  require(fields.value(Tag::Compression, 1) == 1 && fields.value(Tag::Bits, 1) == 8 && colours <= 2 &&
              fields.value(Tag::Planes, 1) == 1 && fields.value(Tag::TileWidth, 0) == 0,
          ErrorCode::NotImplemented, "TIFF is supported only as uncompressed strips of 8-bit grey or RGB pixels");
  const int64_t channels = fields.value(Tag::Channels, 1);
  const int64_t strip_rows = fields.value(Tag::StripRows, UINT32_MAX);
  require_sound(strip_rows > 0 && channels >= (colours == 2 ? 3 : 1) && channels <= 0xFF);
  Picture picture(fields.value(Tag::Height, 0), fields.value(Tag::Width, 0));
  const int64_t stride = picture.width * channels;
  for (int64_t row = 0; row < picture.height; ++row) {
    const Bytes stored = part_of(
        file, fields.value(Tag::StripOffsets, std::ssize(file), row / strip_rows) + row % strip_rows * stride, stride);
    for (int64_t i = 0; i < picture.width * 3; ++i) {
      const uint8_t level = stored[i / 3 * channels + (colours == 2 ? i % 3 : 0)];
      picture.pixel(row, 0)[i] = colours == 0 ? 255 - level : level;
    }
  }
  return picture;
}

}  // namespace turnout::image
