// turnout-worker does for the library what must not happen in the caller's process. Users do not run it.

#include <cstdio>
#include <span>
#include <string_view>

#include "providers/probe.h"

int main(int argc, char** argv) {
  const std::span arguments(argv, argc);
  if (argc >= 3 && std::string_view(arguments[1]) == turnout::kProbeCommand) {
    for (const char* folder : arguments.subspan(3)) turnout::add_package_folder(folder);
    turnout::answer_probe(arguments[2]);
  }
  std::fputs("turnout-worker is started by the Turnout library. To see the devices, run `turnout doctor`.\n", stderr);
  return 2;
}
