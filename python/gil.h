#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>
#include <utility>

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

/// For a class whose destructor may wait for threads, a device or a worker. Its contents are moved out of the Python
/// object, and where `kMayBlock` says so they are destroyed without the GIL, once nothing can reach that object.
template <typename T, bool (*kMayBlock)(const T&)>
void destroy_without_gil() {
  static destructor deallocate = nullptr;
  auto* type = reinterpret_cast<PyTypeObject*>(nanobind::type<T>().ptr());
  deallocate = std::exchange(type->tp_dealloc, [](PyObject* self) {
    if (!nanobind::inst_ready(self) || !kMayBlock(*nanobind::inst_ptr<T>(self))) return deallocate(self);
    T contents = std::move(*nanobind::inst_ptr<T>(self));
    deallocate(self);
    const WithoutGil unlocked;
    [[maybe_unused]] const T doomed = std::move(contents);
  });
}

}  // namespace turnout::python
