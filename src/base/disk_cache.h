#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace turnout {

/// Turnout's folder in the user's cache folder; empty if the user has none.
std::filesystem::path default_cache_folder();

/// Keeps what is slow to make, such as compiled programs, between processes. Any number may use a folder at once.
/// Nothing here fails: a damaged entry is a miss, and one that cannot be written is not kept.
class DiskCache {
 public:
  static constexpr uintmax_t kDefaultLimit = uintmax_t{256} << 20;

  /// With an empty path it keeps nothing. Past `limit` bytes, the entries that were used longest ago go.
  explicit DiskCache(std::filesystem::path folder = {}, uintmax_t limit = kDefaultLimit)
      : folder_(std::move(folder)), limit_(limit) {}

  bool is_enabled() const { return !folder_.empty(); }
  /// The key must hold everything that the value depends on. It is compared in full.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  uintmax_t limit_;
};

}  // namespace turnout
