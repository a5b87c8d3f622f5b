#include "providers/remote/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace turnout::remote {

void fail_system_call(const char* doing) {
  const int error = errno;
  throw ProviderError(error == ENOMEM || error == ENOSPC ? ProviderCause::OutOfMemory : ProviderCause::Unavailable,
                      fmt::format("{} for the worker failed: {}", doing, std::generic_category().message(error)));
}

Descriptor create_memory_file(size_t bytes) {
  Descriptor file(memfd_create("turnout", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file.get() < 0 || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) fail_system_call("creating memory");
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
  return file;
}

SharedMemory::~SharedMemory() {
  if (start_ != nullptr) munmap(start_, size_);
}

size_t SharedMemory::file_bytes() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) fail_system_call("measuring memory");
  return std::max<size_t>(status.st_size, offset_) - offset_;
}

std::byte* SharedMemory::reserve(size_t bytes) {
  if (bytes <= size_) return start_;
  // Pages cost nothing until they are written.
  const size_t present = file_bytes();
  const size_t wanted = bytes <= present ? present : 2 * bytes;
  if (wanted > present && ftruncate(descriptor_, static_cast<off_t>(offset_ + wanted)) != 0)
    fail_system_call("growing memory");
  map(wanted);
  return start_;
}

std::byte* SharedMemory::reach(size_t bytes) {
  if (bytes <= size_) return start_;
  const size_t present = file_bytes();
  require(bytes <= present, ErrorCode::InvalidProtobuf, "a message is longer than its memory");
  map(present);
  return start_;
}

void SharedMemory::map(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, static_cast<off_t>(offset_));
  if (start == MAP_FAILED) fail_system_call("mapping memory");
  if (start_ != nullptr) munmap(start_, size_);
  start_ = static_cast<std::byte*>(start);
  size_ = bytes;
}

}  // namespace turnout::remote
