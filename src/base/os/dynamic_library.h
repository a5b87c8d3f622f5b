#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout {

/// A shared library that is opened at run time. It is never closed, since drivers leave threads running in theirs.
class DynamicLibrary {
 public:
  /// Opens the first that loads. Each is a path, or a file name for the system's search.
  explicit DynamicLibrary(std::span<const std::string_view> candidates);

  bool is_open() const { return handle_ != nullptr; }
  /// The candidate that was opened.
  const std::string& name() const { return name_; }
  /// The loader's words for each candidate that failed.
  const std::vector<std::string>& failures() const { return failures_; }

  /// False if the library lacks the symbol, or is not open.
  template <typename Function>
  bool find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
    return function != nullptr;
  }

 private:
  void* address_of(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
  std::vector<std::string> failures_;
};

/// Whether the process has already loaded the library of that file name.
bool is_library_loaded(const std::string& name);

/// The file that the code at this address was loaded from, as the loader was given it; empty if there is none.
std::filesystem::path library_at(const void* address);

template <typename Function>
std::filesystem::path library_holding(Function* function) {
  return library_at(reinterpret_cast<const void*>(function));
}

}  // namespace turnout
