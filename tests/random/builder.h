// A program under construction. Each step is recorded as it is added, so later ones can suit its shape.
#pragma once

#include <span>
#include <vector>

#include "tests/random/operation.h"

namespace plait::fuzz {

using Table = std::span<const Operation>;

// The functions that add a step return its number. They throw Inapplicable if it does not suit its operands.
struct Builder {
  explicit Builder(uint64_t seed) : random(seed) {}

  const Operation& choose(Table table);
  DType common_dtype();
  int any_value() { return random.below(std::ssize(values)); }

  int add(Step step);
  int add_source(Extents shape, DType dtype, std::optional<Elements> elements = std::nullopt);
  // The other operands are earlier values that fit the first, or new sources.
  int add_operation(const Operation& operation, int first);
  // Takes back all steps but so many.
  void truncate(size_t steps);

  Random random;
  Program program;
  std::vector<Value> values;

 private:
  int partner_of(int first, bool may_broadcast);
  int operand_count(Arity arity);
};

}  // namespace plait::fuzz
