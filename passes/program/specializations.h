// A few plans that between them serve every size of a program. A Function and its export run the same ones,
// and so give the same bits.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph/program.h"
#include "ir/plan/plan.h"
#include "ir/target.h"
#include "passes/pipeline.h"

namespace plait::passes {

struct Specialization {
  ir::Graph graph;             // that the plan computes
  ir::Plan plan;               // it has no buffer for an output that is always empty
  std::vector<int64_t> sizes;  // that it was tuned for
  ir::Graph optimized;         // whose nodes the launches name
};

// A call runs the first specialization whose guards hold. The last has none, and alone serves sizes that
// leave a node empty. The caller has tested the program's requirements.
//
// Parameters and strided outputs have parameter_alignment(). Other outputs, temporaries and the `donated`
// parameters, which are input numbers, have kBufferAlignment. Which are donated changes no order of
// summation. With `are_misaligned`, the parameters that are not donated may have any address.
std::vector<Specialization> build_specializations(const ir::Program& program, const ir::Target& target,
                                                  const Options& options,
                                                  const std::vector<int>& donated = {},
                                                  bool are_misaligned = false);

// The one that serves the typical sizes, with middling ones where the program has none. It has those `sizes`.
Specialization typical_specialization(const ir::Program& program, const ir::Target& target,
                                      const Options& options);

int parameter_alignment(ir::DType dtype, const ir::Target& target);

// The same arithmetic, for buffers that have only parameter_alignment(). Nothing streams past the cache.
ir::Plan without_buffer_alignment(ir::Plan plan, const ir::Target& target);

}  // namespace plait::passes
