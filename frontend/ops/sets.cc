// Ops on the runs of equal elements in a sorted order.
#include <plait/elementwise.h>
#include <plait/indexing.h>
#include <plait/manipulation.h>
#include <plait/ordering.h>
#include <plait/sets.h>

#include "frontend/errors.h"
#include "frontend/ops/nonzero.h"
#include "frontend/ops/promotion.h"
#include "frontend/ops/view_builder.h"
#include "frontend/record.h"

namespace plait {
namespace {

using detail::Call;

Tensor flattened(const Call& call, const Tensor& x) {
  return x.reshape({detail::element_count(call.defined(x).shape())}, call.caller);
}

// Of a vector. Complex numbers go by their real parts, and then by their imaginary parts.
Tensor sorted_order(Arg x) {
  if (!detail::is_complex(x.tensor().dtype())) return argsort(x);
  const Caller caller = x.caller();
  const Tensor by_imag = argsort({imag(x), caller});
  return take({by_imag, caller}, argsort({take({real(x), caller}, by_imag), caller}));
}

}  // namespace

Unique unique(Arg x) {
  const Call call{"unique", x.caller()};
  const auto here = [&](const Tensor& tensor) { return Arg(tensor, call.caller); };
  const Tensor elements = flattened(call, x.tensor()).eval(call.caller);
  const Extent count = elements.extent(0);
  // It stays pending, since only the indices and the inverse need it.
  const Tensor order = sorted_order(here(elements));
  if (detail::same(count, 0)) return {elements, order, order.reshape(x.tensor().shape(), call.caller), order};

  const Tensor sorted =
      (detail::is_complex(elements.dtype()) ? take(here(elements), order) : sort(here(elements)))
          .eval(call.caller);
  // A named count may be 0.
  const Extent first = detail::min(count, 1);
  const Tensor differs = not_equal({narrow_view(call, sorted, 0, first, count - first), call.caller},
                                   narrow_view(call, sorted, 0, 0, count - first));
  const Tensor starts = positions_of_nonzero(call, pad(here(differs), {{first, 0}}, true)).front();
  const Tensor runs = pad(here(cumsum(here(differs), 0)), {{first, 0}});
  Tensor inverse = runs;
  detail::record_scatter(ir::Op::scatter, inverse, {.starts = {0}, .mappings = {{1, 0, 1}}}, runs,
                         {&order, 1}, call.caller);
  return {.values = take(here(sorted), starts),
          .indices = take(here(order), starts),
          .inverse = inverse.reshape(x.tensor().shape(), call.caller),
          .counts = diff(here(pad(here(starts), {{0, 1}}, count)))};
}

Tensor isin(Operand elements, Operand candidates) {
  const Call call{"isin", elements.caller()};
  const Tensor* sought = elements.tensor();
  if (candidates.tensor() == nullptr) return elements == candidates;
  if (sought == nullptr) return (elements == candidates).any(call.caller);
  call.check_same_device(call.defined(*sought), call.defined(*candidates.tensor()));
  if (detail::is_complex(sought->dtype()) || detail::is_complex(candidates.tensor()->dtype())) {
    const Operand each(sought->unsqueeze(-1, call.caller), call.caller);
    return (each == flattened(call, *candidates.tensor())).any(-1, KeepDims::no, call.caller);
  }
  const Tensor table = sort({flattened(call, *candidates.tensor()), call.caller});
  const Tensor place = searchsorted({table, call.caller}, elements, Side::left);
  // The place may be one past the end.
  const Tensor found = take({pad({table, call.caller}, {{0, 1}}), call.caller}, place);
  return logical_and({less({place, call.caller}, table.extent(0)), call.caller}, elements == found);
}

}  // namespace plait
