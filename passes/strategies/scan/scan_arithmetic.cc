#include "passes/strategies/scan/scan_arithmetic.h"

#include "passes/lower/scaled_product.h"

namespace plait::passes {
namespace {

using ir::Combiner, ir::Literal, ir::Op;

Op op_of(Combiner combiner) {
  if (combiner == Combiner::sum || combiner == Combiner::prod)
    return combiner == Combiner::sum ? Op::add : Op::mul;
  return combiner == Combiner::max ? Op::maximum : Op::minimum;
}

Literal neutral_element(Combiner combiner, DType dtype) {
  if (combiner == Combiner::sum || combiner == Combiner::prod)
    return Literal::from_double(combiner == Combiner::sum ? -0.0 : 1.0, dtype);
  return combiner == Combiner::max ? Literal::lowest(dtype) : Literal::highest(dtype);
}

}  // namespace

ScanArithmetic::ScanArithmetic(Combiner combiner, DType element)
    : combiner_(combiner), dtypes_(state_dtypes(combiner, element, element)) {}

State ScanArithmetic::identity_of(Scope& scope, DType last, int lanes) const {
  State identity = {scope.constant(neutral_element(combiner_, dtypes_[0]), lanes)};
  if (is_scaled()) identity.push_back(scope.constant(Literal{last, 0}, lanes));
  return identity;
}

State ScanArithmetic::identity(Scope& scope, int lanes) const {
  return identity_of(scope, dtypes_.back(), lanes);
}

State ScanArithmetic::identity_like(Scope& scope, const State& value, int lanes) const {
  return identity_of(scope, scope.type_of(value.back()).dtype, lanes);
}

State ScanArithmetic::from_element(Scope& scope, ValueId element) const {
  return is_scaled() ? to_scaled(scope, element) : State{element};
}

State ScanArithmetic::widened(const Scope& scope, const State& narrow) const {
  return is_scaled() ? with_wide_exponent(scope, narrow) : narrow;
}

ValueId ScanArithmetic::to_element(Scope& scope, const State& value) const {
  return is_scaled() ? from_scaled(scope, value) : value[0];
}

State ScanArithmetic::combine(const Scope& scope, const State& earlier, const State& later) const {
  State result = {scope.compute(op_of(combiner_), {earlier[0], later[0]})};
  if (is_scaled()) result.push_back(scope.compute(Op::add, {earlier[1], later[1]}));
  return result;
}

State ScanArithmetic::settled(Scope& scope, const State& value) const {
  return is_scaled() ? normalized(scope, value) : value;
}

State ScanArithmetic::accumulate(Scope& scope, const State& carried, const State& later) const {
  return is_scaled() ? multiply_scaled(scope, carried, later) : combine(scope, carried, later);
}

}  // namespace plait::passes
