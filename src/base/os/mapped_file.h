#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

namespace turnout {

/// A whole file's bytes, which nothing that later happens to that file can change or take away. It holds no descriptor.
class MappedFile {
 public:
  /// Maps a private copy. Throws NoSuchFile, with the system's reason, unless `path` is a regular file that can be
  /// read; and InvalidProtobuf if it is written to meanwhile.
  explicit MappedFile(std::filesystem::path path);
  /// Maps the file itself, so it must be one that nobody shortens. Closes the descriptor. `path` is for messages.
  MappedFile(int descriptor, std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(memory_.get()), size_}; }

  /// Takes the pages round `part` out of the process's resident memory, where it can. They can still be read.
  /// Those round a small part may stay until a later call.
  void release(std::span<const std::byte> part) const;

 private:
  void map(int descriptor);
  void release_windows(size_t first, size_t last) const;

  std::filesystem::path path_;
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
  /// Otherwise the copy is in memory, and has no file to be read back from.
  bool is_mapped_ = false;
  /// The window whose release is put off, if any.
  mutable std::atomic<size_t> deferred_window_ = SIZE_MAX;
};

}  // namespace turnout
