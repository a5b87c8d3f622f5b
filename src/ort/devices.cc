#include <algorithm>

#include "base/spelling.h"
#include "config/provider_list.h"
#include "turnout/ort.h"

namespace turnout::ort {
namespace {

int pci_vendor(const std::string& vendor) {
  constexpr std::pair<std::string_view, int> kVendors[] = {
      {"nvidia", 0x10DE}, {"amd", 0x1002}, {"advanced micro", 0x1002}, {"intel", 0x8086}};
  for (const auto& [name, number] : kVendors) {
    if (to_lower(vendor).find(name) != std::string::npos) return number;
  }
  return 0;
}

}  // namespace

std::vector<EpDevice> ep_devices() {
  std::vector<EpDevice> entries;
  for (const ProviderStatus& status : devices()) {
    for (const DeviceInfo& device : status.usable ? status.devices : std::vector<DeviceInfo>()) {
      EpDevice& entry = entries.emplace_back(EpDevice{{status.name}, device, pci_vendor(device.vendor)});
      if (!names_the_cpu(entry.provider)) entry.provider.options["device_id"] = std::to_string(device.id);
    }
  }
  std::stable_partition(entries.begin(), entries.end(),
                        [](const EpDevice& each) { return names_the_cpu(each.provider); });
  return entries;
}

Location location_of(std::string_view device_type, int device_id) {
  const std::string name = to_lower(device_type);
  return name == "cpu" ? Location() : Location{name == "hip" ? "rocm" : name, device_id};
}

}  // namespace turnout::ort
