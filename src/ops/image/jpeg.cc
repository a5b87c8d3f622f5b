// Each of libjpeg's headers needs the one before it.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <memory>

#include "base/error.h"
#include "base/memory_budget.h"
#include "ops/image/formats.h"

namespace turnout::image {
namespace {

[[noreturn]] void on_jpeg_error(j_common_ptr decoder) {
  const int code = decoder->err->msg_code;
  require(code != JERR_BAD_PRECISION && code != JERR_SOF_UNSUPPORTED && code != JERR_CONVERSION_NOTIMPL,
          ErrorCode::NotImplemented, "JPEG is supported only with lossy 8-bit grey, colour or CMYK pixels");
  throw Damaged();
}

/// libjpeg only warns where it makes up pixels. The warnings that pass here are about quirks that lose nothing.
void on_jpeg_message(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  require_sound(level >= 0 || code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                code == JWRN_NOT_SEQUENTIAL);
}

/// A scan of a few bytes can cost a pass over the whole image. Encoders write about ten.
void limit_jpeg_scans(j_common_ptr decoder) {
  constexpr int kMaxScans = 1000;
  require_sound(reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number <= kMaxScans);
}

}  // namespace

Picture decode_jpeg(Bytes file) {
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {.progress_monitor = limit_jpeg_scans};
  jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors)};
  errors.error_exit = on_jpeg_error;
  errors.emit_message = on_jpeg_message;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&decoder,
                                                                                          jpeg_destroy_decompress);
  jpeg_create_decompress(&decoder);
  decoder.progress = &progress;
  jpeg_mem_src(&decoder, file.data(), file.size());
  jpeg_read_header(&decoder, TRUE);

  Picture picture(decoder.image_height, decoder.image_width);
  if (jpeg_has_multiple_scans(&decoder))
    require_memory(picture.height * picture.width * decoder.num_components * sizeof(JCOEF));
  const bool is_cmyk = decoder.out_color_space == JCS_CMYK;
  if (!is_cmyk) decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);
  std::vector<uint8_t> inks(is_cmyk ? picture.width * 4 : 0);
  for (int64_t row = 0; row < picture.height; ++row) {
    uint8_t* target = is_cmyk ? inks.data() : picture.pixel(row, 0);
    jpeg_read_scanlines(&decoder, &target, 1);
    // Files follow Adobe in storing 255 for no ink.
    for (int64_t i = 0; is_cmyk && i < picture.width * 3; ++i)
      picture.pixel(row, 0)[i] = (inks[i / 3 * 4 + i % 3] * inks[i / 3 * 4 + 3] + 127) / 255;
  }
  return picture;
}

}  // namespace turnout::image
