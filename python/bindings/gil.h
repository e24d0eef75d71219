// Work that lets other Python threads run.
#pragma once

#include <nanobind/nanobind.h>

#include "python/bindings/interrupts.h"
#include "python/bindings/place.h"

namespace plait::python {

// Python ends a daemon thread that asks for the GIL during exit, and plait's own state goes soon after. So
// exit first waits for these scopes, and from then on they keep the GIL.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  static void make_exit_wait();

 private:
  PyThreadState* state_ = nullptr;
};

// Calls `work` with the caller's line, and without the GIL. Another thread may then rebind any Python tensor,
// so `work` must use handles of its own.
template <class Work>
auto unlocked(Work work) {
  const Caller caller = here();
  const SignalScope signals;
  const WithoutGil release;
  return work(caller);
}

}  // namespace plait::python
