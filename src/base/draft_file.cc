#include "base/draft_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/error.h"

namespace turnout {

DraftFile::DraftFile(std::filesystem::path target)
    : target_(std::move(target)),
      draft_(target_.parent_path() / fmt::format(".turnout-{:08x}.part", std::random_device()())),
      file_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (file_.get() < 0) refuse();
}

DraftFile::~DraftFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void DraftFile::append(std::string_view bytes) {
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) refuse();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void DraftFile::flush() const {
  if (fsync(file_.get()) != 0) refuse();
  std::error_code ignored;
  if (std::filesystem::status(target_, ignored).type() != std::filesystem::file_type::directory) return;
  errno = EISDIR;
  refuse();
}

void DraftFile::publish() {
  if (rename(draft_.c_str(), target_.c_str()) != 0) refuse();
  draft_.clear();
}

void DraftFile::refuse() const {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::Fail, "'{}' cannot be written: {}", target_.string(), reason);
}

}  // namespace turnout
