#include "npz.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstring>

#include "files.h"
#include "npy.h"

namespace turnout::cli {
namespace {

void require_sound(bool condition) {
  if (!condition) throw std::invalid_argument("it is cut short or damaged, or is no .npz archive");
}

std::string_view slice(std::string_view bytes, size_t start, size_t length) {
  require_sound(start <= bytes.size() && length <= bytes.size() - start);
  return bytes.substr(start, length);
}

size_t number_at(std::string_view bytes, size_t start, size_t width) {
  uint32_t value = 0;
  std::memcpy(&value, slice(bytes, start, width).data(), width);
  return value;
}

uint32_t checksum_of(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table = {};
    for (uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = (table[i] >> 1) ^ ((table[i] & 1) * 0xEDB88320);
    }
    return table;
  }();
  uint32_t sum = ~0U;
  for (const unsigned char byte : bytes) sum = (sum >> 8) ^ kTable[(sum ^ byte) & 0xFF];
  return ~sum;
}

std::string inflated(std::string_view packed, size_t size) {
  // Opened only here, so that the program needs zlib only for this.
  using Uncompress = int(void* target, unsigned long* size, const void* source, unsigned long source_size);
  static void* const zlib = dlopen("libz.so.1", RTLD_NOW);
  auto* uncompress = zlib != nullptr ? reinterpret_cast<Uncompress*>(dlsym(zlib, "uncompress")) : nullptr;
  if (uncompress == nullptr)
    throw std::invalid_argument("it is compressed, and zlib is not installed; use numpy.savez");
  constexpr size_t kBestRatio = 1032;
  require_sound(size / kBestRatio <= packed.size());
  // An archive has the stream without zlib's frame. The missing end is reported as an error, so the checksum judges.
  const std::string framed = "\x78\x9c" + std::string(packed);
  std::string content(size, '\0');
  unsigned long length = size;
  uncompress(content.data(), &length, framed.data(), framed.size());
  return content;
}

std::string member_at(std::string_view archive, std::string_view entry) {
  const size_t method = number_at(entry, 10, 2);
  const size_t size = number_at(entry, 24, 4);
  const size_t header = number_at(entry, 42, 4);
  if (size == UINT32_MAX || header == UINT32_MAX)
    throw std::invalid_argument("it is over 2 GB; save each array with numpy.save");
  const size_t start = header + 30 + number_at(archive, header + 26, 2) + number_at(archive, header + 28, 2);
  const std::string_view packed = slice(archive, start, number_at(entry, 20, 4));
  require_sound(method == 0 || method == 8);
  std::string content = method == 0 ? std::string(packed) : inflated(packed, size);
  require_sound(checksum_of(content) == number_at(entry, 16, 4));
  return content;
}

}  // namespace

std::map<std::string, Tensor> decode_npz(std::string_view archive) {
  std::map<std::string, Tensor> arrays;
  const std::string_view end = slice(archive, archive.rfind("PK\x05\x06"), 22);
  size_t position = number_at(end, 16, 4);
  for (size_t left = number_at(end, 10, 2); left != 0; --left) {
    const std::string_view entry = slice(archive, position, 46);
    require_sound(entry.starts_with("PK\x01\x02"));
    std::string_view name = slice(archive, position + 46, number_at(entry, 28, 2));
    position += 46 + name.size() + number_at(entry, 30, 2) + number_at(entry, 32, 2);
    if (name.ends_with(".npy")) name.remove_suffix(4);
    arrays.emplace(name, decode_npy(member_at(archive, entry)));
  }
  return arrays;
}

std::map<std::string, Tensor> read_npz(const std::filesystem::path& path) {
  try {
    return decode_npz(read_file(path));
  } catch (const std::invalid_argument& fault) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path.string(), fault.what()));
  }
}

}  // namespace turnout::cli
