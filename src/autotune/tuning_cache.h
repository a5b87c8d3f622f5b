#pragma once

#include <optional>

#include "base/disk_cache.h"
#include "onnx/reader.h"
#include "turnout/options.h"
#include "turnout/placement.h"

namespace turnout {

/// The trials of earlier processes, for one model on this machine.
class TuningCache {
 public:
  /// `hardware` names every device that takes part, with its driver.
  TuningCache(const std::filesystem::path& folder, const Model& model, const SessionOptions& options,
              const std::string& hardware);

  std::optional<std::vector<Trial>> find(const std::string& shape_class) const;
  void store(const std::string& shape_class, const std::vector<Trial>& trials) const;

 private:
  DiskCache cache_;
  std::string key_;
};

}  // namespace turnout
