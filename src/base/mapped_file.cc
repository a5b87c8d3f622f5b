#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace turnout {
namespace {

int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
MappedFile::MappedFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  map();
}

MappedFile::MappedFile(int descriptor, std::filesystem::path path) : path_(std::move(path)), descriptor_(descriptor) {
  map();
}

void MappedFile::map() {
  const auto refuse = [this](const std::string& reason) {
    if (descriptor_ >= 0) close(descriptor_);
    fail(ErrorCode::NoSuchFile, "Cannot read '{}': {}", path_.string(), reason);
  };
  struct stat status = {};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) refuse(last_system_error());
  if (S_ISDIR(status.st_mode)) refuse("it is a folder, and a file was expected");
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  modified_ns_ = modified_ns(status);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) refuse(last_system_error());
  bytes_ = {static_cast<const std::byte*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

void MappedFile::require_unchanged() const {
  struct stat status = {};
  const bool unchanged = fstat(descriptor_, &status) == 0 && static_cast<size_t>(status.st_size) == bytes_.size() &&
                         modified_ns(status) == modified_ns_;
  if (!unchanged) fail(ErrorCode::Fail, "'{}' has changed since it was opened: create a new session", path_.string());
}

void MappedFile::release(std::span<const std::byte> part) const {
  // A fault maps its neighbours too, up to a whole huge page of the page cache.
  constexpr size_t kFaultReach = size_t{2} << 20;
  if (part.empty()) return;
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t begin = offset / kFaultReach * kFaultReach;
  const size_t end = std::min(bytes_.size(), (offset + part.size() + kFaultReach - 1) / kFaultReach * kFaultReach);
  madvise(const_cast<std::byte*>(bytes_.data()) + begin, end - begin, MADV_DONTNEED);
}

}  // namespace turnout
