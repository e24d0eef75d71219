#include "passes/strategies/zeroed_memory.h"

#include "passes/nest/nest_builder.h"

namespace plait::passes {

int add_zeroed_memory(NestPlan& plan, DType dtype, const Expr& elements, const Request& request,
                      std::string reason) {
  NestBuilder builder({elements}, plan.memories, request.sizes);
  const int memory =
      builder.add_memory({.dtype = dtype, .alignment = ir::kBufferAlignment, .elements = elements});
  builder.add(Nest::Store{.memory = memory,
                          .index = Expr::variable(0),
                          .value = builder.constant({dtype, 0}),
                          .loops = VariableSet::of(0)});
  plan.add_rest(std::move(builder).finish(), request);
  plan.mark_partial(std::move(reason));
  return memory;
}

}  // namespace plait::passes
