#include "base/dynamic_library.h"
#include "base/error.h"
#include "ops/image/formats.h"

namespace turnout::image {

Picture decode_webp(Bytes file) {
  static constexpr std::string_view kNames[] = {"libwebp.so.7", "libwebpdecoder.so.3", "libwebp.so.6"};
  static const DynamicLibrary library(kNames);
  int (*measure)(const uint8_t*, size_t, int*, int*) = nullptr;
  uint8_t* (*decode)(const uint8_t*, size_t, uint8_t*, size_t, int) = nullptr;
  require_sound(big_endian(file, 8, 4) == 0x57454250);  // "WEBP"
  require(library.find("WebPGetInfo", measure) && library.find("WebPDecodeRGBInto", decode), ErrorCode::NotImplemented,
          "WebP needs libwebp, which is not installed");
  int width = 0;
  int height = 0;
  require_sound(measure(file.data(), file.size(), &width, &height) != 0);
  Picture picture(height, width);
  require_sound(decode(file.data(), file.size(), picture.colours.data(), picture.colours.size(), width * 3) != nullptr);
  return picture;
}

}  // namespace turnout::image
