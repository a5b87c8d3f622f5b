#include <tiffio.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/memory_budget.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

/// The most that libtiff may allocate at once: the largest picture as one strip of 32-bit pixels.
constexpr tmsize_t kMaxTiffBuffer = kMaxPixels * 4;

/// A file in memory, with the calls through which libtiff reads it.
struct TiffSource {
  static TiffSource& of(thandle_t handle) { return *static_cast<TiffSource*>(handle); }

  static tmsize_t read(thandle_t handle, void* target, tmsize_t size) {
    auto& [file, position] = of(handle);
    const Bytes rest = file.subspan(std::min<toff_t>(position, file.size()));
    size = std::min<tmsize_t>(size, std::ssize(rest));
    std::copy_n(rest.data(), size, static_cast<uint8_t*>(target));
    position += size;
    return size;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& [file, position] = of(handle);
    return position = offset + (origin == SEEK_CUR ? position : origin == SEEK_END ? file.size() : 0);
  }

  static int map(thandle_t handle, void** start, toff_t* size) {
    *start = const_cast<uint8_t*>(of(handle).file.data());
    *size = of(handle).file.size();
    return 1;
  }

  std::unique_ptr<TIFF, decltype(&TIFFClose)> open() {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    if (options == nullptr) throw std::bad_alloc();
    const auto stay_silent = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), stay_silent, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), stay_silent, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxTiffBuffer);
    const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto close = [](thandle_t) { return 0; };
    const auto size = [](thandle_t handle) -> toff_t { return of(handle).file.size(); };
    return {TIFFClientOpenExt("image", "r", this, read, write, seek, close, size, map, nullptr, options.get()),
            TIFFClose};
  }

  Bytes file;
  toff_t position = 0;
};

/// libtiff multiplies the colours by the opacity, unless it is told that this has been done.
void ignore_tiff_opacity(TIFF* tiff) {
  uint16_t count = 0;
  const uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0) return;
  const std::vector<uint16_t> multiplied(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, count, multiplied.data());
}

}  // namespace

Picture decode_tiff(Bytes file) {
  TiffSource source = {file};
  const auto tiff = source.open();
  require_sound(tiff != nullptr);
  ignore_tiff_opacity(tiff.get());
  char fault[1024] = "";
  TIFFRGBAImage image = {};
  if (TIFFRGBAImageBegin(&image, tiff.get(), /*stop_on_error=*/1, fault) == 0)
    fail(ErrorCode::NotImplemented, "this kind of TIFF is not supported ({})", std::string_view(fault));
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> owner(&image, TIFFRGBAImageEnd);

  Picture picture(image.height, image.width);
  const tmsize_t block = TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
  require_memory(picture.height * picture.width * sizeof(uint32_t) + std::min(block, kMaxTiffBuffer));
  std::vector<uint32_t> pixels(picture.height * picture.width);
  // Rows stay as they are stored, as in the other formats.
  image.req_orientation = image.orientation;
  require_sound(TIFFRGBAImageGet(&image, pixels.data(), image.width, image.height) != 0);
  uint8_t* next = picture.colours.data();
  for (const uint32_t pixel : pixels) {
    for (const uint32_t level : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) *next++ = level;
  }
  return picture;
}

}  // namespace turnout::image
