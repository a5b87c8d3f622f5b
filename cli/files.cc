#include "files.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

namespace turnout::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail(int code, std::string_view verb, const std::filesystem::path& path) {
  throw std::system_error(code, std::generic_category(), fmt::format("cannot {} {}", verb, path.string()));
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, Close> file(std::fopen(path.c_str(), "rb"));
  if (!file) fail(errno, "read", path);
  std::string content;
  if (std::filesystem::is_regular_file(path)) content.reserve(std::filesystem::file_size(path));
  std::array<char, 65536> chunk{};
  while (const size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) content.append(chunk.data(), size);
  if (std::ferror(file.get()) != 0) fail(errno, "read", path);
  return content;
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  const std::filesystem::path draft = path.parent_path() / fmt::format(".turnout-{:08x}.part", std::random_device()());
  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) fail(errno, "write", path);

  int code = 0;
  for (const std::string_view part : parts) {
    if (code == 0 && !part.empty() && std::fwrite(part.data(), 1, part.size(), file) != part.size()) code = errno;
  }
  if (std::fclose(file) != 0 && code == 0) code = errno;
  if (code == 0 && std::rename(draft.c_str(), path.c_str()) != 0) code = errno;
  if (code == 0) return;
  std::remove(draft.c_str());
  fail(code, "write", path);
}

}  // namespace turnout::cli
