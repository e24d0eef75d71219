#include "tests/random/builder.h"

#include <algorithm>
#include <utility>

namespace plait::fuzz {

const Operation& Builder::choose(Table table) {
  int total = 0;
  for (const Operation& operation : table) total += operation.weight;
  int rest = random.below(total);
  return *std::ranges::find_if(table,
                               [&](const Operation& operation) { return (rest -= operation.weight) < 0; });
}

DType Builder::common_dtype() {
  return random.one_in(2) ? any_dtype(random) : random.pick({f32, f32, f32, f64, i32});
}

int Builder::add(Step step) {
  step.seed = random.seed();
  program.steps.push_back(std::move(step));
  record_next(program, values);
  return static_cast<int>(values.size()) - 1;
}

int Builder::add_source(Extents shape, DType dtype, std::optional<Elements> elements) {
  return add(
      {.operation = &choose(sources()), .shape = std::move(shape), .dtype = dtype, .elements = elements});
}

int Builder::add_operation(const Operation& operation, int first) {
  std::vector<int> operands = {first};
  const bool may_broadcast =
      operation.arity == Arity::two_broadcast || operation.arity == Arity::three_broadcast;
  for (int left = operand_count(operation.arity) - 1; left > 0; --left)
    operands.push_back(partner_of(operands[0], may_broadcast));
  if (operands.size() > 1 && random.one_in(4)) std::swap(operands[0], operands[1]);
  return add({.operation = &operation, .operands = operands});
}

void Builder::truncate(size_t steps) {
  program.steps.resize(steps);
  values.resize(steps);
}

// An earlier value that fits, which makes a shared subexpression, or else a new source.
int Builder::partner_of(int first, bool may_broadcast) {
  Extents shape = values[first].shape();
  std::vector<int> fitting;
  for (int other = 0; other < std::ssize(values); ++other) {
    const Extents theirs = values[other].shape();
    if (may_broadcast ? can_broadcast(shape, theirs) : shape == theirs) fitting.push_back(other);
  }
  if (!random.one_in(fitting.size() == 1 ? 1 : 3) || random.one_in(8)) return random.pick(fitting);
  if (may_broadcast && random.one_in(2)) {
    shape.erase(shape.begin(), shape.begin() + random.pick({0, random.below(std::ssize(shape) + 1)}));
    for (int64_t& extent : shape) extent = random.one_in(3) ? 1 : extent;
  }
  return add_source(shape, random.one_in(5) ? any_dtype(random) : values[first].tensor.dtype());
}

int Builder::operand_count(Arity arity) {
  if (arity == Arity::many_alike) return random.pick({2, 2, 2, 3, 3, 4, 12, 19});
  if (arity == Arity::three_broadcast) return 3;
  return arity == Arity::one ? 1 : 2;
}

}  // namespace plait::fuzz
