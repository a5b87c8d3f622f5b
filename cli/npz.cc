#include "npz.h"

#include <fmt/core.h>
#include <zip.h>

#include <memory>

#include "files.h"
#include "npy.h"

namespace turnout::cli {
namespace {

void require_sound(bool condition) {
  if (!condition) throw std::invalid_argument("it is cut short or damaged, or is no .npz archive");
}

/// The content grows as it is read, since a damaged archive may state any size.
std::string read_member(zip_t* zip, int64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(zip, index, 0), zip_fclose);
  require_sound(member != nullptr);
  std::string content;
  char piece[1 << 16];
  // The read that finds the end also compares the checksum.
  while (const int64_t size = zip_fread(member.get(), piece, sizeof piece)) {
    require_sound(size > 0);
    content.append(piece, size);
  }
  return content;
}

}  // namespace

std::map<std::string, Tensor> decode_npz(std::string_view archive) {
  // libzip would take no bytes for a new archive.
  require_sound(!archive.empty());
  zip_source_t* source = zip_source_buffer_create(archive.data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                           zip_discard);
  // An archive owns its source once it is open.
  if (zip == nullptr) zip_source_free(source);
  require_sound(zip != nullptr);
  std::map<std::string, Tensor> arrays;
  for (int64_t index = 0; index < zip_get_num_entries(zip.get(), 0); ++index) {
    const char* stored_name = zip_get_name(zip.get(), index, ZIP_FL_ENC_RAW);
    require_sound(stored_name != nullptr);
    std::string_view name = stored_name;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    arrays.emplace(name, decode_npy(read_member(zip.get(), index)));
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
