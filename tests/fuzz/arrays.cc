#include "cli/npy.h"
#include "cli/npz.h"
#include "targets.h"

namespace turnout::fuzz {

void decode_arrays(Bytes file) {
  const std::string content(reinterpret_cast<const char*>(file.data()), file.size());
  try {
    if (content.starts_with("PK")) {
      cli::decode_npz(content);
    } else {
      cli::decode_npy(content);
    }
  } catch (const std::invalid_argument&) {
    // This is how they refuse.
  }
}

}  // namespace turnout::fuzz
