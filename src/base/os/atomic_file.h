#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "base/os/descriptor.h"

namespace turnout {

/// A file that takes its name only when it is whole. Failures throw Error, with the system's reason.
class AtomicFile {
 public:
  enum class Readers { Usual, Owner };
  /// How the file's name begins until then.
  static constexpr std::string_view kDraftPrefix = ".turnout-";

  explicit AtomicFile(const std::filesystem::path& target, Readers readers = Readers::Usual);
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

/// Writes the parts in order. A reader sees the old file or the whole new one, and a failure leaves the old one.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace turnout
