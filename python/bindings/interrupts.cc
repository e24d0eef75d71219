#include "python/bindings/interrupts.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <atomic>
#include <csignal>

#include <plait/binding.h>

namespace plait::python {
namespace {

namespace nb = nanobind;
using detail::Interrupt;

pthread_t main_thread;
// Of the module _signal. They are C functions, so calling them runs no pending handler.
nb::handle get_handler;
nb::handle default_handler;

// Only the main thread uses these.
bool is_in_scope = false;
bool may_stop_in_scope = false;
bool is_watching = false;

struct sigaction pythons_action;
std::atomic<bool> has_arrived = false;

bool is_main_thread() { return pthread_equal(pthread_self(), main_thread) != 0; }

bool raises_keyboard_interrupt() { return get_handler(SIGINT).is(default_handler); }

// Asking clears Python's flag, so it is set again, for the handler to run.
bool is_pending_in_python() {
  if (PyOS_InterruptOccurred() == 0) return false;
  PyErr_SetInterrupt();
  return true;
}

void note_arrival(int signal) {
  pythons_action.sa_handler(signal);
  has_arrived = true;
}

// Returns false if something other than a plain handler has taken the place of Python's.
bool start_watching() {
  sigaction(SIGINT, nullptr, &pythons_action);
  const auto handler = pythons_action.sa_handler;
  if ((pythons_action.sa_flags & SA_SIGINFO) != 0 || handler == SIG_DFL || handler == SIG_IGN) return false;
  struct sigaction own = pythons_action;
  own.sa_handler = note_arrival;
  return sigaction(SIGINT, &own, nullptr) == 0;
}

Interrupt poll() {
  if (!is_main_thread()) return Interrupt::impossible;
  if (is_in_scope) {
    if (may_stop_in_scope && !is_watching) is_watching = may_stop_in_scope = start_watching();
    if (!may_stop_in_scope) return Interrupt::impossible;
    return has_arrived ? Interrupt::now : Interrupt::not_yet;
  }
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0 || !raises_keyboard_interrupt())
    return Interrupt::impossible;
  return is_pending_in_python() ? Interrupt::now : Interrupt::not_yet;
}

}  // namespace

void enable_interrupts() {
  const nb::object signals = nb::module_::import_("_signal");
  get_handler = nb::object(signals.attr("getsignal")).release();
  default_handler = nb::object(signals.attr("default_int_handler")).release();
  main_thread = nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    if (is_watching) sigaction(SIGINT, &pythons_action, nullptr);
    is_in_scope = is_watching = false;
    main_thread = pthread_self();
  });
  detail::set_interrupt_source(poll);
}

SignalScope::SignalScope() {
  if (!is_main_thread() || is_in_scope) return;
  may_stop_in_scope = raises_keyboard_interrupt();
  has_arrived = may_stop_in_scope && is_pending_in_python();
  is_outermost_ = is_in_scope = true;
}

SignalScope::~SignalScope() {
  if (!is_outermost_) return;
  if (is_watching) sigaction(SIGINT, &pythons_action, nullptr);
  is_in_scope = is_watching = false;
}

}  // namespace plait::python
