// How a scan combines elements. A running value is one number, or a scaled value if it is a float product.
#pragma once

#include "passes/lower/scope.h"

namespace plait::passes {

class ScanArithmetic {
 public:
  ScanArithmetic(ir::Combiner combiner, DType element);

  // Of the components of a running value that is carried from step to step, or stored.
  const absl::InlinedVector<DType, 4>& dtypes() const { return dtypes_; }
  // It leaves the bits of every element as they are, those of -0 too.
  State identity(Scope& scope, int lanes = 1) const;
  State identity_like(Scope& scope, const State& value, int lanes = 1) const;

  // An element as a running value. It is narrow: enough for one step of a scan, but not to be carried.
  State from_element(Scope& scope, ValueId element) const;
  State widened(const Scope& scope, const State& narrow) const;
  ValueId to_element(Scope& scope, const State& value) const;

  // Both are narrow, or neither is. At most 32 settled values may go into a result before it is settled.
  State combine(const Scope& scope, const State& earlier, const State& later) const;
  State settled(Scope& scope, const State& value) const;
  // Gives a settled value that can be carried. `later` may be narrow, and need not be settled.
  State accumulate(Scope& scope, const State& carried, const State& later) const;

 private:
  bool is_scaled() const { return dtypes_.size() > 1; }
  State identity_of(Scope& scope, DType last, int lanes) const;

  ir::Combiner combiner_;
  absl::InlinedVector<DType, 4> dtypes_;
};

}  // namespace plait::passes
