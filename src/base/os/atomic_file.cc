#include "base/os/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/error.h"

namespace turnout {

namespace {

std::filesystem::path behind_links(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return path;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& target, Readers readers)
    : target_(behind_links(target)),
      draft_(target_.parent_path() / fmt::format("{}{:08x}.part", kDraftPrefix, std::random_device()())),
      file_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, readers == Readers::Owner ? 0600 : 0666)) {
  if (file_.get() < 0) refuse();
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  size_ += std::ssize(bytes);
  if (!file_.write(bytes)) refuse();
}

void AtomicFile::flush() const {
  if (fsync(file_.get()) != 0) refuse();
  struct stat old = {};
  if (stat(target_.c_str(), &old) != 0) return;
  require(S_ISREG(old.st_mode), ErrorCode::Fail, "'{}' cannot be written: it is {}", target_.string(),
          S_ISDIR(old.st_mode) ? "a directory" : "not a regular file");
  if (fchmod(file_.get(), old.st_mode & 0777) != 0) refuse();
}

void AtomicFile::publish() {
  if (rename(draft_.c_str(), target_.c_str()) != 0) refuse();
  draft_.clear();
}

void AtomicFile::refuse() const {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::Fail, "'{}' cannot be written: {}", target_.string(), reason);
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  AtomicFile file(path);
  for (const std::string_view part : parts) file.append(part);
  file.flush();
  file.publish();
}

}  // namespace turnout
