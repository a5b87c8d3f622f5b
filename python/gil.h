#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace turnout::python {

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread here by unwinding it. That would abort the process, and
      // release objects without the GIL. So wait for the end instead, as later versions do.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace turnout::python
