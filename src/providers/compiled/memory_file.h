#pragma once

#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/function_ref.h"

namespace turnout::compiled {

/// A file without a place on any disk, for vendors that save and load only by path. Throws ProviderError.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = {});

  std::string path() const;
  void read(FunctionRef<void(std::string_view contents)> reader) const;

 private:
  Descriptor descriptor_;
};

}  // namespace turnout::compiled
