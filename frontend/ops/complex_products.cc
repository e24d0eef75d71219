#include "frontend/ops/complex_products.h"

#include <utility>

#include <plait/control_flow.h>
#include <plait/views.h>

#include "frontend/engine/recipes.h"
#include "frontend/ops/view_builder.h"

namespace plait::detail {
namespace {

// Along the first axis: the product of all, and the running ones. A loop computes only those that are used.
std::pair<Tensor, Tensor> multiply_along_first(const Term& z) {
  const Call& call = z.call();
  // A loop has no recipe, so a default float goes through it in c128.
  const Term factors(call, is_default_float(z.tensor()) ? cast_as_asked(call, z.tensor(), c128) : z.tensor());
  const auto multiply = [&](Tensor product, const Tensor& factor) {
    const Tensor next = (Term(call, std::move(product)) * Term(call, factor)).tensor();
    return std::pair(next, next);
  };
  const Term one = factors.constant(1, reduced_shape(z.shape(), ir::VariableSet::of(0), KeepDims::no));
  const auto [all, running] = plait::scan(multiply, one.tensor(), factors.tensor(), {}, call.caller);
  return {z.rounded_alike({call, all}).tensor(), z.rounded_alike({call, running}).tensor()};
}

}  // namespace

Term complex_product(const Term& z, ir::VariableSet axes, KeepDims keep) {
  const Call& call = z.call();
  ViewBuilder reduced_first(call, z.tensor());
  for (const int axis : axes) reduced_first.keep(axis);
  for (const int axis : ir::VariableSet::below(z.tensor().ndim()) - axes) reduced_first.keep(axis);
  const Shape result = reduced_shape(z.shape(), axes, keep);
  const Shape table = {reduced_count(z.shape(), axes), element_count(result)};
  const Term factors(call, record_reshape(reduced_first.finish(), table, call.caller));
  return {call, record_reshape(multiply_along_first(factors).first, result, call.caller)};
}

Term running_complex_products(const Term& z, int axis) {
  const Call& call = z.call();
  const Term factors(call, moveaxis({z.tensor(), call.caller}, axis, 0));
  return Term(call, moveaxis({multiply_along_first(factors).second, call.caller}, 0, axis)).copy();
}

}  // namespace plait::detail
