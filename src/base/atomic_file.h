#pragma once

#include <filesystem>
#include <string_view>

#include "base/descriptor.h"

namespace turnout {

/// A file that takes its name only when it is whole. Failures throw Error, with the system's reason.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  int64_t size() const { return size_; }
  void append(std::string_view bytes);
  /// A full disk may show only here. The draft takes the permissions of the file that it will replace.
  void flush() const;
  void publish();

 private:
  [[noreturn]] void refuse() const;

  std::filesystem::path target_;
  std::filesystem::path draft_;
  Descriptor file_;
  int64_t size_ = 0;
};

}  // namespace turnout
