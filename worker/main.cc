// turnout-worker does for the library what must not happen in the caller's process. Users do not run it.

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

#include "providers/probe.h"
#include "providers/remote/protocol.h"
#include "providers/remote/server.h"

namespace {

/// An application's sockets and files must not stay open because a worker inherited them.
void keep_descriptors_up_to(int last) {
  for (int kept = turnout::kFirstPassedDescriptor; kept <= last; ++kept) fcntl(kept, F_SETFD, FD_CLOEXEC);
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    const int number = std::atoi(entry->d_name);
    if (number > last && number != dirfd(folder)) close(number);
  }
  closedir(folder);
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  const std::string_view command = argc >= 3 ? arguments[1] : "";
  const bool serves = command == turnout::remote::kServeCommand;
  if (!serves && command != turnout::kProbeCommand && command != turnout::kDescribeCommand) {
    std::fputs(
        "turnout-worker is started by the Turnout library of the same release. To see the devices, run `turnout "
        "doctor`.\n",
        stderr);
    return 2;
  }
  // A driver's crash is expected here, and should leave no core file.
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  keep_descriptors_up_to(serves ? turnout::remote::kProgressDescriptor : turnout::kFirstPassedDescriptor);
  for (const char* folder : arguments.subspan(3)) turnout::add_package_folder(folder);

  if (serves) turnout::remote::serve(std::atoi(arguments[2]));
  if (command == turnout::kDescribeCommand) turnout::answer_description(arguments[2]);
  turnout::answer_probe(arguments[2]);
}
