#include <png.h>

#include <algorithm>
#include <new>

#include "base/memory_budget.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

struct PngReader {
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp) { throw Damaged(); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
};

void read_png_bytes(png_structp png, png_bytep target, size_t size) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  std::ranges::copy(part_of(rest, 0, size), target);
  rest = rest.subspan(size);
}

}  // namespace

Picture decode_png(Bytes file) {
  const PngReader reader;
  const auto& [png, info] = reader;
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &file, read_png_bytes);
  // Picture has the limit on size. Texts and colour profiles are skipped, as they could inflate to any size.
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_read_info(png, info);

  Picture picture(png_get_image_height(png, info), png_get_image_width(png, info));
  // libpng keeps two rows, of up to eight bytes a pixel.
  require_memory(picture.width * 16);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  require_sound(png_get_rowbytes(png, info) == static_cast<size_t>(picture.width) * 3);
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t row = 0; row < picture.height; ++row) png_read_row(png, picture.pixel(row, 0), nullptr);
  }
  return picture;
}

}  // namespace turnout::image
