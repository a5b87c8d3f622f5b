#pragma once

// src/base/os/ holds every call to the operating system. Its headers include none of the system's own.

#include <string_view>
#include <utility>

namespace turnout {

/// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  /// False, with errno set, unless every byte was written.
  bool write(std::string_view bytes) const;
  /// The system gives out the lowest free number, so a high one shows that the process is running short of them.
  bool is_scarce() const;

 private:
  int number_;
};

}  // namespace turnout
