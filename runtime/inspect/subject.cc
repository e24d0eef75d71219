#include "runtime/inspect/subject.h"

#include <utility>

#include "passes/program/specializations.h"
#include "runtime/settings.h"

namespace plait::runtime {

const ir::SourceLine* Subject::line_of(int32_t origin) const {
  const bool is_known =
      origin >= 0 && origin < std::ssize(program.origins) && program.origins[origin].line > 0;
  return is_known ? &program.origins[origin] : nullptr;
}

Subject plan_evaluation(const ir::Program& program, const ir::Target& target,
                        std::vector<std::string_view> motives) {
  Subject subject{.program = program,
                  .target = target,
                  .provenance = Provenance::this_process,
                  .motives = std::move(motives)};
  ir::SizeOracle no_sizes;
  subject.plan =
      passes::build_plan(program.graph, target, settings().plan_options(), no_sizes, &subject.graph);
  return subject;
}

Subject plan_call(const ir::Program& program, const ir::Target& target, Provenance provenance) {
  passes::Specialization specialization =
      passes::typical_specialization(program, target, settings().plan_options());
  return {.program = program,
          .target = target,
          .provenance = provenance,
          .graph = std::move(specialization.optimized),
          .plan = std::move(specialization.plan),
          .sizes = std::move(specialization.sizes)};
}

}  // namespace plait::runtime
