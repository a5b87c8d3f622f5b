#include "providers/compiled/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>

#include "base/error.h"
#include "base/mapped_file.h"

namespace turnout::compiled {

MemoryFile::MemoryFile(std::string_view contents) : descriptor_(memfd_create("turnout-model", MFD_CLOEXEC)) {
  if (descriptor_.get() < 0 || !(std::ofstream(path(), std::ios::binary) << contents << std::flush))
    throw ProviderError(ProviderCause::OutOfMemory, "no file could be made in memory");
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_.get()); }

void MemoryFile::read(FunctionRef<void(std::string_view)> reader) const {
  const MappedFile file(fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0), path());
  reader({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()});
}

}  // namespace turnout::compiled
