// Turns what the lower layers throw into the public error types.
#pragma once

#include "frontend/errors.h"

namespace plait::detail {

// To be called in a handler.
[[noreturn]] void rethrow_as_error(const Call& call);

template <class Action>
auto with_public_errors(const Call& call, Action action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_as_error(call);
  }
}

}  // namespace plait::detail
