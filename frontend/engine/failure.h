// The boundary between the public API and the lower layers.
#pragma once

#include "frontend/errors.h"
#include "ir/float_environment.h"

namespace plait::detail {

// Rethrows the current exception as a public error type. Call it only inside a catch block.
[[noreturn]] void rethrow_as_error(const Call& call);

// Turns what the lower layers throw into the public error types. It also gives them the floating-point
// environment that they assume, whether they plan, compile, interpret, parse, print or run kernels.
template <class Action>
auto with_public_errors(const Call& call, Action action) {
  const ir::DefaultFloatEnvironment environment;
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_as_error(call);
  }
}

}  // namespace plait::detail
