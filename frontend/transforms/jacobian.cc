// The function is called once, on a tape. A map then takes a whole basis through that, in one direction.
#include <algorithm>
#include <utility>

#include <plait/transforms.h>

#include "frontend/gradients/forward.h"
#include "frontend/gradients/taped_call.h"
#include "frontend/ops/promotion.h"
#include "frontend/transforms/batching.h"
#include "frontend/transforms/subgraph.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Mode, detail::TapedCall, detail::Term;

Shape joined_shapes(const Call& call, const Shape& first, const Shape& second, DType dtype) {
  detail::ExtentList extents = detail::extents_of(first);
  for (const Extent extent : detail::extents_of(second)) extents.push_back(extent);
  call.check_shape(Shape(extents), dtype);
  return Shape(extents);
}

// For each element of x, a tensor like x that is 1 there and 0 elsewhere.
Tensor basis_for(const Call& call, const Tensor& x) {
  const Extent count = detail::element_count(x.shape());
  const Term positions = Term::iota(call, count, x.device());
  const Term own(call, detail::record_reshape(positions.tensor(), x.shape(), call.caller));
  const Term chosen(call, aligned_to_rank(call, positions.tensor(), x.ndim() + 1));
  return where(own == chosen, Term(call, x).constant(1), Term(call, x).constant(0)).tensor();
}

int64_t elements_in(const Tensors& tensors) {
  int64_t count = 0;
  for (const Tensor& x : tensors) count += detail::estimated_elements(x.shape());
  return count;
}

bool goes_forward(const TapedCall& taped) {
  // A backward pass would give only the real part of a complex result's derivative.
  if (std::ranges::any_of(taped.results, detail::is_complex, &Tensor::dtype)) return true;
  const Mode mode = mode_between(taped.entries, taped.watched, taped.results);
  return mode == Mode::either ? elements_in(taped.watched) <= elements_in(taped.results)
                              : mode == Mode::forward;
}

std::vector<Tensors> jacobian_of(const Call& call, const TensorFunction& function, const Tensors& at) {
  for (const Tensor& x : at) {
    if (detail::is_complex(call.defined(x).dtype()))
      call.fail<DTypeError>("an argument is ", describe(x),
                            ": pass its real and imaginary parts, and join them with make_complex");
  }
  detail::Differentiation differentiation(call, function, at);
  const TapedCall& taped = differentiation.taped();
  for (size_t k = 0; k < taped.results.size(); ++k) {
    if (!detail::is_inexact(taped.results[k].dtype()))
      call.fail<DTypeError>("result ", k, " is ", describe(taped.results[k]),
                            ", and only floats have derivatives");
  }
  const bool is_forward = goes_forward(taped);
  const Tensors& starts = is_forward ? taped.watched : taped.results;
  std::vector<Tensors> blocks(taped.results.size(), Tensors(at.size()));
  for (size_t start = 0; start < starts.size(); ++start) {
    const auto derivatives = [&](const Tensors& direction) {
      Tensors seeds(starts.size());
      seeds[start] = direction.front();
      return is_forward ? tangents_of(call, taped, seeds) : gradients_of(call, taped, seeds);
    };
    const Tensors ends = detail::call_mapped(call.op, derivatives, {basis_for(call, starts[start])},
                                             {.out_axes = {is_forward ? -1 : 0}}, call.caller);
    for (size_t end = 0; end < ends.size(); ++end) {
      const auto [result, argument] = is_forward ? std::pair(end, start) : std::pair(start, end);
      const DType own = at[argument].dtype();
      const DType dtype =
          detail::is_complex(taped.results[result].dtype()) ? detail::complex_dtype(own) : own;
      const Shape shape = joined_shapes(call, taped.results[result].shape(), at[argument].shape(), dtype);
      blocks[result][argument] =
          detail::record_reshape(Term(call, ends[end]).cast(dtype).tensor(), shape, call.caller);
    }
  }
  for (const Tensors& row : blocks) detail::Differentiation::count_as_one_step(row);
  differentiation.finish();
  return blocks;
}

}  // namespace

std::vector<Tensors> jacobian(const TensorFunction& function, const Tensors& at, Caller caller) {
  return jacobian_of({"jacobian", caller}, function, at);
}

Tensor jacobian(const std::function<Tensor(const Tensor&)>& function, const Tensor& at, Caller caller) {
  const Call call{"jacobian", caller};
  if (!function) call.fail<Error>("there is no function");
  return jacobian_of(call, [&](const Tensors& x) { return Tensors{function(x.front())}; }, {at})
      .front()
      .front();
}

std::vector<Tensors> hessian(const Loss& function, const Tensors& at, Caller caller) {
  const Call call{"hessian", caller};
  if (!function) call.fail<Error>("there is no function");
  const auto first = [&](const Tensors& x) {
    return jacobian_of(call, [&](const Tensors& y) { return Tensors{function(y)}; }, x).front();
  };
  return jacobian_of(call, first, at);
}

Tensor hessian(const std::function<Tensor(const Tensor&)>& function, const Tensor& at, Caller caller) {
  if (!function) Call{"hessian", caller}.fail<Error>("there is no function");
  return hessian([&](const Tensors& x) { return function(x.front()); }, Tensors{at}, caller).front().front();
}

}  // namespace plait
