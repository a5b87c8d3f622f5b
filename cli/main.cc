#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>
#include <iostream>

#include "commands.h"
#include "turnout/session.h"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

int report(const char* message, int status) {
  std::cerr << "turnout: " << message << '\n';
  return status;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs ONNX models.", "turnout");
  app.set_version_flag("--version", "turnout " + std::string(turnout::version()));
  turnout::cli::add_run_command(app);
  turnout::cli::add_explain_command(app);
  turnout::cli::add_doctor_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  // Checked here, because CLI11's own check would answer a misspelt subcommand with "a subcommand is required".
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return written ? 0 : report("cannot write to standard output", kFailure);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const turnout::cli::UsageError& error) {
    return report(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}
