// turnout-worker does for the library what must not happen in the caller's process. Users do not run it.

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

#include "base/os/process.h"
#include "providers/probe.h"
#include "providers/remote/protocol.h"
#include "providers/remote/server.h"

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
  turnout::detach_from_application(serves ? turnout::remote::kProgressDescriptor : turnout::kFirstPassedDescriptor);
  for (const char* folder : arguments.subspan(3)) turnout::add_package_folder(folder);

  if (serves) turnout::remote::serve(std::atoi(arguments[2]));
  if (command == turnout::kDescribeCommand) turnout::answer_description(arguments[2]);
  turnout::answer_probe(arguments[2]);
}
