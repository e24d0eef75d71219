// Opens the kernel's loops over one block of some of a nest's loops.
#pragma once

#include <vector>

#include "passes/lower/scope.h"
#include "passes/schedule/blocking.h"

namespace plait::passes {

class Block {
 public:
  struct Range {
    int variable = 0;
    Expr begin;
    Expr count;
  };
  // `offset` counts the block's iterations in order. It has the lane in it if the scope has lanes.
  using Body = absl::FunctionRef<void(Scope& inner, const Expr& offset)>;
  // The innermost loop is not bound yet: it is at range.begin + first, and `offset` is for that iteration.
  using Steps =
      absl::FunctionRef<void(Scope& inner, const Range& range, const Expr& first, const Expr& offset)>;

  explicit Block(const Range& range) : ranges_{range} {}
  // Takes the block's number from the low digits of `number`, and leaves the rest there.
  Block(const Scope& scope, const Nest& nest, const Blocking& blocking, Expr& number);

  Expr size() const;
  const Range& innermost() const { return ranges_.back(); }

  // In order. A last step that the block does not fill is guarded, and the offsets of its masked lanes are
  // those of the iterations that come next.
  void sweep(Scope& scope, const Sweep& how, Body body) const;
  // In order, and in steps of the innermost loop, the last of which may pass its end.
  void step_through(Scope& scope, const Sweep& how, int step, Steps body) const;
  // Opens all loops but the innermost, and gives the offset of its first iteration.
  void for_each_run(Scope& scope, const Sweep& how,
                    absl::FunctionRef<void(Scope&, const Range& last, const Expr& offset)> body) const;

 private:
  std::vector<Range> ranges_;
};

// A loop that carries nothing.
void repeat(Scope& scope, ir::LoopKind kind, const Expr& begin, const Expr& end,
            absl::FunctionRef<void(Scope& inner, const Expr& counter)> body);

}  // namespace plait::passes
