// Lets other Python threads run while native code does.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace textmetrics {

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack, which
      // would abort the process here. The thread waits for the end instead.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* const state_;
};

}  // namespace textmetrics
