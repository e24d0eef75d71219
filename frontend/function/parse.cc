// Turns a graph file into a Function.
#include <plait/function.h>

#include "frontend/engine/failure.h"
#include "frontend/function/state.h"
#include "ir/text/program_text.h"

namespace plait {

Function Function::parse(std::string_view graph_text, Caller caller) {
  return detail::with_public_errors(
      {"parse", caller}, [&] { return detail::FunctionAccess::make(ir::parse_program(graph_text)); });
}

}  // namespace plait
