# turnout_fetch(<name>) unpacks a library's sources in the build folder, and sets `source` to that place.

function(turnout_fetch name)
  # name, Debian's source package, the pinned release, and its SHA-256
  set(github https://github.com)
  set(rows
      "CLI11|cli11|${github}/CLIUtils/CLI11/archive/v2.4.2.tar.gz|\
f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a"
      "fmt|fmtlib|${github}/fmtlib/fmt/archive/9.1.0.tar.gz|\
5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2"
      "GTest|googletest|${github}/google/googletest/archive/release-1.12.1.tar.gz|\
81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2"
      "hwy|highway|${github}/google/highway/archive/1.0.3.tar.gz|\
566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e"
      "libjpeg-turbo|libjpeg-turbo|${github}/libjpeg-turbo/libjpeg-turbo/archive/3.2.0.tar.gz|\
980dd81f425082aa6d7c9e47fef27554ce7a9ffc8e2f6e863b97d263c5c50858"
      "libpng|libpng1.6|https://downloads.sourceforge.net/project/libpng/libpng16/1.6.59/libpng-1.6.59.tar.gz|\
86a3e4b501f7f50e392c4e456ea158893e9a595b1c63eb88c7bb9f6cf8772dad"
      "libtiff|tiff|https://download.osgeo.org/libtiff/tiff-4.7.2.tar.gz|\
672bd7d10aee4606171afb864f3570b83340f6a33e2c186dc0512f7145ffdf6a"
      "libwebp|libwebp|https://storage.googleapis.com/downloads.webmproject.org/releases/webp/libwebp-1.6.0.tar.gz|\
e4ab7009bf0629fd11982d4c2aa83964cf244cffba7347ecd39019a9e38c4564"
      "libzip|libzip|https://libzip.org/download/libzip-1.12.1.tar.gz|\
3b66fe92cbc768d8d4d16e1427bfb7399e15d9c2795c2fc482e7b30a6332a422"
      "nlohmann_json|nlohmann-json3|${github}/nlohmann/json/archive/v3.11.2.tar.gz|\
d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273"
      "OpenCLHeaders|khronos-opencl-headers|${github}/KhronosGroup/OpenCL-Headers/archive/v2023.02.06.tar.gz|\
464d1b04a5e185739065b2d86e4cebf02c154c416d63e6067a5060d7c053c79a"
      "protozero|protozero|${github}/mapbox/protozero/archive/v1.7.1.tar.gz|\
27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99"
      # The last release that does without Abseil.
      "re2|re2|${github}/google/re2/archive/2023-03-01.tar.gz|\
7a9a4824958586980926a300b4717202485c4b4115ac031822e29aa4ef207e48"
      "utf8proc|utf8proc|${github}/JuliaStrings/utf8proc/archive/v2.11.3.tar.gz|\
abfed50b6d4da51345713661370290f4f4747263ee73dc90356299dfc7990c78"
      "xxhash|xxhash|${github}/Cyan4973/xxHash/archive/v0.8.3.tar.gz|\
aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80"
      "zlib|zlib|https://zlib.net/fossils/zlib-1.3.2.tar.gz|\
bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16")
  list(FILTER rows INCLUDE REGEX "^${name}\\|")
  string(REPLACE "|" ";" row "${rows}")
  list(POP_FRONT row name package url checksum)

  # A new pin gets a new folder.
  string(SUBSTRING ${checksum} 0 8 pin)
  set(source "${CMAKE_BINARY_DIR}/_sources/${name}-${pin}")
  set(source "${source}" PARENT_SCOPE)
  if(EXISTS "${source}")
    return()
  endif()
  set(draft "${source}.part")
  file(REMOVE_RECURSE "${draft}")
  message(STATUS "Fetching ${url}")
  file(DOWNLOAD "${url}" "${draft}/archive" STATUS status INACTIVITY_TIMEOUT 20 TLS_VERIFY ON)
  list(POP_FRONT status code reason)
  if(code EQUAL 0)
    file(SHA256 "${draft}/archive" actual)
    if(NOT actual STREQUAL checksum)
      message(FATAL_ERROR "${url} has the SHA-256 ${actual}; expected ${checksum}.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${draft}/archive" DESTINATION "${draft}/unpacked")
  else()
    execute_process(COMMAND sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/apt_source.sh" ${package}
                            "${CMAKE_BINARY_DIR}/_sources/apt" "${draft}/unpacked"
                    RESULT_VARIABLE code OUTPUT_VARIABLE version ERROR_VARIABLE log OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT code EQUAL 0)
      message(FATAL_ERROR "Cannot fetch ${url} (${reason}), nor the source package ${package} through apt:\n${log}\n"
                          "Unpack that release so that its files are in ${source}, or see docs/install.md.")
    endif()
    message(NOTICE "${name}: the pinned release is out of reach (${reason}), so using the distribution's ${version}")
  endif()
  file(GLOB unpacked "${draft}/unpacked/*")
  file(RENAME "${unpacked}" "${source}")
  file(REMOVE_RECURSE "${draft}")
endfunction()
