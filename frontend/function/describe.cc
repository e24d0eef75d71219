// The stages of a Function.
#include "runtime/inspect/describe.h"

#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/engine/stages.h"
#include "frontend/function/state.h"
#include "runtime/inspect/documents.h"
#include "runtime/settings.h"

namespace plait {

std::string Function::dump(Stage stage, const std::string& target, Caller caller) const {
  const detail::Call call{"dump", caller};
  return detail::with_public_errors(call, [&] {
    const detail::FunctionState& state = detail::FunctionAccess::state(*this, call);
    const runtime::Stage wanted = detail::to_runtime(stage, call);
    const ir::Target chosen = runtime::target_to_describe(wanted, target, state.target());
    if (stage != Stage::dot && stage != Stage::html)
      return runtime::describe(state.program(), chosen, wanted);
    const runtime::Subject subject = runtime::plan_call(state.program(), chosen, state.provenance());
    return stage == Stage::dot ? to_dot(subject) : to_html(subject);
  });
}

std::string Function::explain(Caller caller) const {
  const detail::Call call{"explain", caller};
  return detail::with_public_errors(call, [&] {
    const detail::FunctionState& state = detail::FunctionAccess::state(*this, call);
    return runtime::explain(runtime::plan_call(state.program(), state.target(), state.provenance()));
  });
}

}  // namespace plait
