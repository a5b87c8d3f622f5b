#include "base/error.h"

namespace turnout {

void throw_error(ErrorCode code, fmt::string_view message, fmt::format_args args) {
  throw Error(code, fmt::vformat(message, args));
}

}  // namespace turnout
