// What surrounds every use of LLVM.
#pragma once

#include "runtime/fork.h"

namespace plait::runtime {

// LLVM makes static objects as it first needs them, so exit destroys them before a user's older ones, whose
// destructors may evaluate. An exit handler that is registered after a use runs before all that it made go.
class CompilerUse {
 public:
  // Throws CompilerGone.
  CompilerUse();
  CompilerUse(const CompilerUse&) = delete;
  CompilerUse& operator=(const CompilerUse&) = delete;
  ~CompilerUse();

  static bool is_gone();

 private:
  NoFork no_fork_;  // LLVM takes locks of its own
};

}  // namespace plait::runtime
