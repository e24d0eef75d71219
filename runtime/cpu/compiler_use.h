// What surrounds every use of LLVM or NVRTC.
#pragma once

#include "runtime/fork.h"

namespace plait::runtime {

// Each makes static objects as it first needs them, so exit destroys them before a user's older ones, whose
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
  NoFork no_fork_;  // each takes locks of its own
};

}  // namespace plait::runtime
