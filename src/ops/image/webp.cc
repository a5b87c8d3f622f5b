#include <webp/decode.h>

#include "base/error.h"
#include "base/memory_budget.h"
#include "ops/image/formats.h"

namespace turnout::image {

Picture decode_webp(Bytes file) {
  WebPBitstreamFeatures features = {};
  require_sound(WebPGetFeatures(file.data(), file.size(), &features) == VP8_STATUS_OK);
  require(features.has_animation == 0, ErrorCode::NotImplemented, "animated WebP is not supported");
  Picture picture(features.height, features.width);
  // A lossless file is first decoded whole, to 32-bit pixels.
  require_memory(picture.height * picture.width * sizeof(uint32_t));
  require_sound(WebPDecodeRGBInto(file.data(), file.size(), picture.colours.data(), picture.colours.size(),
                                  features.width * 3) != nullptr);
  return picture;
}

}  // namespace turnout::image
