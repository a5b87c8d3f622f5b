#include "providers/gpu/sources.h"

#include <vector>

#include "base/error.h"
#include "providers/gpu/arguments.h"
#include "providers/gpu/texts.h"

namespace turnout::gpu {
namespace {

using namespace texts;

std::string_view storage_name(DataType type) { return type == DataType::Float16 ? "halves" : "floats"; }
std::string word_name(DataType type) { return fmt::format("u{}", 8 * element_size(type)); }

std::vector<Source> list_sources() {
  std::vector<Source> sources;
  const auto computes = [&sources](const char* entry, std::initializer_list<std::string_view> parts) {
    std::string text(kReals);
    for (const std::string_view part : parts) text += part;
    sources.push_back({entry, "floats", text});
    sources.push_back({entry, "halves", "#define HALVES\n" + text});
  };
  const auto moves = [&sources](const char* entry, std::string_view text) {
    for (const DataType type : {DataType::UInt8, DataType::UInt16, DataType::UInt32, DataType::UInt64}) {
      sources.push_back({entry, word_name(type), fmt::format("#define WORD {}\n{}", word_name(type), text)});
    }
  };
  computes("product", {kEpilogue, kTiles, kProduct});
  computes("attention", {kTiles, kAttention});
  computes("convolution", {kEpilogue, kTiles, kWindows, kConvolution});
  computes("transposed_convolution", {"#define TRANSPOSED\n", kEpilogue, kTiles, kWindows, kConvolution});
  computes("depthwise", {kEpilogue, kWindows, kDepthwise});
  computes("pool", {kWindows, kPool});
  computes("reduction", {kRows, kReduction});
  computes("softmax", {kRows, kSoftmax});
  computes("log_softmax", {"#define LOGARITHM\n", kRows, kSoftmax});
  computes("layer_normalization", {kRows, kLayerNormalization});
  computes("interpolation", {kInterpolation});
  computes("finish", {kEpilogue, kFinish});
  moves("copy", kCopy);
  moves("transpose", kTranspose);
  moves("remap", kRemap);
  moves("gather", kGather);
  return sources;
}

}  // namespace

std::span<const Source> all_sources() {
  static const std::vector<Source> sources = list_sources();
  return sources;
}

const Source& source_of(std::string_view entry, DataType type) {
  for (const Source& source : all_sources()) {
    if (source.entry == entry && (source.variant == storage_name(type) || source.variant == word_name(type)))
      return source;
  }
  fail(ErrorCode::NotImplemented, "there is no kernel '{}' for {}", entry, type_name(type));
}

std::string_view scalar_functions() { return kScalars; }

std::string whole_text(std::string_view prelude, const Source& source) {
  return fmt::format("#define GROUP_SIZE {}\n#define MOST_AXES {}\n#define TILE {}\n#define SQUARE {}\n{}{}{}",
                     kGroupSize, kMaxAxes, kTile, kSquare, prelude, kCommon, source.text);
}

}  // namespace turnout::gpu
