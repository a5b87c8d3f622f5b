#include "base/os/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/os/mapped_file.h"

namespace turnout {

void fail_system_call(const char* doing) {
  const int error = errno;
  throw ProviderError(error == ENOMEM || error == ENOSPC ? ProviderCause::OutOfMemory : ProviderCause::Unavailable,
                      fmt::format("{} failed: {}", doing, std::generic_category().message(error)));
}

Descriptor create_memory_file(size_t bytes) {
  Descriptor file(memfd_create("turnout", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file.get() < 0 || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0)
    fail_system_call("creating shared memory");
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
  return file;
}

void grow_memory_file(int descriptor, size_t bytes) {
  if (ftruncate(descriptor, static_cast<off_t>(bytes)) != 0) fail_system_call("growing shared memory");
}

void write_memory_file(int descriptor, size_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail_system_call("writing shared memory");
    done += std::max<ssize_t>(count, 0);
  }
}

MemoryFile::MemoryFile(std::string_view contents) : descriptor_(memfd_create("turnout-model", MFD_CLOEXEC)) {
  if (descriptor_.get() < 0 || !descriptor_.write(contents)) fail_system_call("creating a file in memory");
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_.get()); }

void MemoryFile::read(FunctionRef<void(std::string_view)> reader) const {
  const MappedFile file(fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0), path());
  reader({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
}

SharedMemory::~SharedMemory() {
  if (start_ != nullptr) munmap(start_, size_);
}

size_t SharedMemory::file_bytes() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) fail_system_call("measuring shared memory");
  return std::max<size_t>(status.st_size, offset_) - offset_;
}

std::byte* SharedMemory::reserve(size_t bytes) {
  if (bytes <= size_) return start_;
  // Pages cost nothing until they are written.
  const size_t present = file_bytes();
  const size_t wanted = bytes <= present ? present : 2 * bytes;
  if (wanted > present) grow_memory_file(descriptor_, offset_ + wanted);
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
  if (start == MAP_FAILED) fail_system_call("mapping shared memory");
  if (start_ != nullptr) munmap(start_, size_);
  start_ = static_cast<std::byte*>(start);
  size_ = bytes;
}

}  // namespace turnout
