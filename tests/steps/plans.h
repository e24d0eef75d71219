// Plans that are built by hand, for tests of their steps. Every buffer holds i64.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/plan/plan.h"
#include "ir/target.h"

namespace plait {

class HandPlan {
 public:
  HandPlan(const ir::Target& target, int size_count);

  // These return the number of the buffer.
  int input(const ir::Expr& elements = 0, bool donated = false);
  int output(const ir::Expr& elements);
  int temporary(const ir::Expr& elements);
  int local_size();

  // to[k] = from[k] * factor + addend, for each k below the count. It has a task for each element.
  ir::Step affine(const ir::BufferArgument& to, const ir::BufferArgument& from, const ir::Expr& count,
                  const ir::Expr& factor, const ir::Expr& addend);
  // The first byte of `flag` becomes whether from[0] is below the limit.
  ir::Step is_below(int flag, const ir::BufferArgument& from, const ir::Expr& limit);

  // Shares buffers, and verifies the plan.
  ir::Plan finish(ir::Steps steps) const;

 private:
  int add_buffer(ir::PlanBuffer buffer);
  ir::Step add_launch(ir::Launch launch);

  ir::Plan plan_;
  int input_count_ = 0;
  int output_count_ = 0;
};

}  // namespace plait
