#include "base/os/source_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"

namespace turnout {
namespace {

int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

Descriptor open_unnamed(const char* folder) {
  return Descriptor(open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
}

/// Takes at most half of the free space, which other programs need too.
Descriptor open_temporary(const char* folder, size_t bytes) {
  struct statvfs space = {};
  if (folder == nullptr || statvfs(folder, &space) != 0 || space.f_bavail * space.f_frsize / 2 < bytes)
    return Descriptor();
  if (Descriptor file = open_unnamed(folder); file.get() >= 0) return file;
  // Many a container's file system has no O_TMPFILE.
  std::string name = std::string(folder) + "/turnout-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() >= 0) unlink(name.c_str());
  return file;
}

}  // namespace

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
SourceFile::SourceFile(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status = {};
  if (file_.get() < 0 || fstat(file_.get(), &status) != 0) refuse_as_unreadable();
  require(S_ISREG(status.st_mode), ErrorCode::NoSuchFile, "Cannot read '{}': {}", path_.string(),
          S_ISDIR(status.st_mode) ? "it is a folder, and a file was expected" : "it is not a regular file");
  size_ = status.st_size;
  modified_ns_ = modified_ns(status);
}

Descriptor SourceFile::private_copy() const {
  // Writing past `ulimit -f` raises a signal.
  if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size()) return Descriptor();

  // Btrfs and XFS clone a file without copying its blocks, but only within one file system.
  if (Descriptor clone = open_unnamed((path_.parent_path() / ".").c_str());
      clone.get() >= 0 && ioctl(clone.get(), FICLONE, file_.get()) == 0) {
    return clone;
  }
  // /tmp comes last because it is often in memory.
  const char* chosen = std::getenv("TMPDIR");
  for (const char* folder : {chosen, "/var/tmp", "/tmp"}) {
    if (Descriptor copy = open_temporary(folder, size()); copy.get() >= 0 && copy_into(copy.get())) return copy;
  }
  return Descriptor();
}

bool SourceFile::copy_into(int target) const {
  if (ftruncate(target, size_) != 0) return false;
  // It stays in the L2 cache, which makes this quicker than the kernel's own copies.
  std::vector<std::byte> buffer(size_t{256} << 10);
  for (off_t position = 0; position < size_;) {
    // Holes stay holes. Where the file system cannot tell them, all is data.
    const off_t data = lseek(file_.get(), position, SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    position = std::max(position, data);
    const off_t hole = lseek(file_.get(), position, SEEK_HOLE);
    const off_t end = hole > position ? std::min<off_t>(hole, size_) : size_;
    // Reserving the blocks at once saves a quarter of the time. Not every file system can.
    static_cast<void>(fallocate(target, 0, position, end - position));
    while (position < end) {
      const std::span piece = std::span(buffer).first(std::min<size_t>(buffer.size(), end - position));
      read(position, piece);
      if (pwrite(target, piece.data(), piece.size(), position) != std::ssize(piece)) return false;
      position += std::ssize(piece);
    }
  }
  return true;
}

void SourceFile::read(int64_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const ssize_t count = pread(file_.get(), target.data(), target.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_as_unreadable();
    if (count == 0) refuse_as_changed();
    offset += count;
    target = target.subspan(count);
  }
}

void SourceFile::require_unchanged() const {
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0) refuse_as_unreadable();
  if (status.st_size != size_ || modified_ns(status) != modified_ns_) refuse_as_changed();
}

void SourceFile::refuse_as_changed() const {
  fail(ErrorCode::InvalidProtobuf, "'{}' was cut short or written to while it was being read: load it once it is whole",
       path_.string());
}

void SourceFile::refuse_as_unreadable() const {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::NoSuchFile, "Cannot read '{}': {}", path_.string(), reason);
}

}  // namespace turnout
