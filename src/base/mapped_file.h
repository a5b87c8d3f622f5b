#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace turnout {

/// A whole file, mapped read-only. It keeps its descriptor, so it outlives a rename or a delete.
class MappedFile {
 public:
  /// Throws NoSuchFile, with the system's reason, unless `path` is a regular file that can be read.
  explicit MappedFile(std::filesystem::path path);
  /// Takes the descriptor over. `path` is for messages.
  MappedFile(int descriptor, std::filesystem::path path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  /// Throws if the file has been written to since it was opened.
  void require_unchanged() const;
  /// Takes the pages round `part` out of the process's resident memory. They can still be read.
  void release(std::span<const std::byte> part) const;

 private:
  void map();

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::span<const std::byte> bytes_;
  int64_t modified_ns_ = 0;
};

}  // namespace turnout
