// The stages of a Function.
#include "runtime/describe.h"

#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/engine/stages.h"
#include "frontend/function/state.h"
#include "runtime/settings.h"

namespace plait {

std::string Function::dump(Stage stage, const std::string& target, Caller caller) const {
  const detail::Call call{"dump", caller};
  return detail::with_public_errors(call, [&] {
    const detail::FunctionState& state = detail::FunctionAccess::state(*this, call);
    const runtime::Stage wanted = detail::to_runtime(stage, call);
    return runtime::describe(state.program(), runtime::target_to_describe(wanted, target, state.target()),
                             wanted);
  });
}

}  // namespace plait
