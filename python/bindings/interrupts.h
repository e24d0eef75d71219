// Ctrl-C during a long evaluation.
//
// Python runs a signal's handler only between bytecodes, so an evaluation polls for SIGINT between launches.
// It stops only on the main thread, and only while the handler is the one that raises KeyboardInterrupt. A
// program's own handler may mean to go on, so it runs when the evaluation has ended.
#pragma once

namespace plait::python {

void enable_interrupts();

// For the time in which a thread has released the GIL, and so cannot ask Python about signals. Taking the GIL
// back to ask could deadlock with a thread that holds it and waits for this evaluation's nodes. So the first
// poll puts a C handler in front of Python's, until the scope ends.
class SignalScope {
 public:
  // Both need the GIL.
  SignalScope();
  ~SignalScope();
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;

 private:
  bool is_outermost_ = false;  // of the main thread
};

}  // namespace plait::python
