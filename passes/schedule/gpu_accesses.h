// Fills in a schedule's decisions about memory, for the kernels that a GPU arranges around a contraction.
#pragma once

#include <initializer_list>
#include <vector>

#include "ir/algebra/size_oracle.h"
#include "passes/schedule/schedule.h"

namespace plait::passes {

class GpuAccesses {
 public:
  GpuAccesses(const Nest& nest, Schedule& schedule, ir::SizeOracle& sizes)
      : nest_(nest), schedule_(schedule), sizes_(sizes) {}

  // Marks the loads that `root` needs, short of the operands of `opaque`, and that take whole vectors along
  // loops that are walked as one. Gives whether there are any.
  bool align_loads(Nest::ValueId root, VariableSet loops, int lanes,
                   std::span<const Nest::ValueId> opaque = {});
  // Likewise for the stores, and for what they load after the reduction.
  void align_stores(Nest::ValueId reduction, VariableSet loops, int lanes);
  // Loops that are walked as one may run far longer than any index reaches.
  void choose_index_dtype(std::initializer_list<VariableSet> walked);

 private:
  bool is_aligned(const Expr& index, int memory, VariableSet loops, int lanes) const;

  const Nest& nest_;
  Schedule& schedule_;
  ir::SizeOracle& sizes_;
};

}  // namespace plait::passes
