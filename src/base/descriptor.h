#pragma once

#include <sys/resource.h>
#include <unistd.h>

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
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  /// The system gives out the lowest free number, so a high one shows that the process is running short of them.
  bool is_scarce() const {
    rlimit limit = {};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(number_) > limit.rlim_cur / 2;
  }

 private:
  int number_;
};

}  // namespace turnout
