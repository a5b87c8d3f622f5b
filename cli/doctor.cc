// turnout doctor: what each provider finds on this machine, and what an unusable one lacks.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "summary.h"
#include "turnout/session.h"

namespace turnout::cli {
namespace {

constexpr int kFormatVersion = 1;

const char* kind_name(DeviceKind kind) {
  if (kind == DeviceKind::Cpu) return "cpu";
  return kind == DeviceKind::Gpu ? "gpu" : "other";
}

void print_status(const ProviderStatus& status) {
  fmt::print("\n{}: {}\n", status.name, status.usable ? "usable" : "not usable");
  for (const DeviceInfo& device : status.devices) {
    fmt::print("  device {} ({}): {}, {:.1f} GB; {}\n", device.id, kind_name(device.kind), device.name,
               static_cast<double>(device.memory) / 1e9, device.driver);
  }
  if (!status.reason.empty()) fmt::print("  why: {}\n", status.reason);
  for (const std::string& place : status.searched) fmt::print("  looked for: {}\n", place);
  if (!status.fix.empty()) fmt::print("  fix: {}\n", status.fix);
  for (const std::string& note : status.notes) fmt::print("  note: {}\n", note);
}

Json to_json(const ProviderStatus& status) {
  Json devices = Json::array();
  for (const DeviceInfo& device : status.devices) {
    devices.push_back({{"id", device.id},
                       {"kind", kind_name(device.kind)},
                       {"name", device.name},
                       {"vendor", device.vendor},
                       {"driver", device.driver},
                       {"memory", device.memory}});
  }
  return {{"name", status.name}, {"usable", status.usable},     {"devices", devices},   {"reason", status.reason},
          {"fix", status.fix},   {"searched", status.searched}, {"notes", status.notes}};
}

void diagnose(bool as_json) {
  if (as_json) {
    Json report = {{"version", kFormatVersion}, {"turnout", version()}, {"available", available_providers()}};
    for (const ProviderStatus& status : devices()) report["providers"].push_back(to_json(status));
    fmt::print("{}\n", dump(report, 2));
    return;
  }
  fmt::print("Turnout {}. Available, best first: {}\n", version(), fmt::join(available_providers(), ", "));
  for (const ProviderStatus& status : devices()) print_status(status);
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  const auto as_json = std::make_shared<bool>(false);
  CLI::App& command = *app.add_subcommand("doctor", "Show each provider's devices, or why it cannot be used");
  command.add_flag("--json", *as_json, "Print the findings as JSON");
  add_plugin_option(command);
  command.footer("Examples:\n  turnout doctor\n  turnout doctor --json");
  command.callback([as_json] { diagnose(*as_json); });
}

}  // namespace turnout::cli
