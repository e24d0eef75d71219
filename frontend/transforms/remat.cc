// The function is traced once, and replayed twice: for its results, and behind barriers for its gradient.
#include <memory>
#include <utility>

#include <plait/transforms.h>

#include "frontend/gradients/backward.h"
#include "frontend/regions/counter.h"
#include "frontend/transforms/replay.h"

namespace plait {
namespace {

using detail::Call;

struct TracedCall {
  Call call;
  uint32_t trace = 0;
  Tensors inputs;  // its parameters, and then what it captures
  Tensors results;

  Tensors operator()(const Tensors& given) const {
    detail::Replay replay(call, trace);
    replay.bind(inputs, given);
    return replay(results);
  }
};

Tensors call_rematerialized(const Call& call, const TensorFunction& function, const Tensors& arguments) {
  const auto traced = std::make_shared<TracedCall>(TracedCall{call});
  Tensors inputs;
  {
    const detail::Trace trace(detail::Trace::Kind::body);
    traced->trace = trace.number();
    Tensors parameters = arguments;
    for (Tensor& x : parameters) {
      // A loop's counter stays what it is, so that indexing by it still takes a view.
      if (detail::formula_of(call.defined(x))) continue;
      inputs.push_back(x);
      x = traced->inputs.emplace_back(
          detail::record_parameter(x.dtype(), x.shape(), x.device(), call.caller));
    }
    traced->results = function(parameters);
  }
  for (size_t k = 0; k < traced->results.size(); ++k) {
    if (!traced->results[k].defined()) call.fail<Error>("result ", k, " of the function holds nothing");
  }
  for (const Tensor& captured : detail::captured_by(traced->results, traced->trace)) {
    traced->inputs.push_back(captured);
    inputs.push_back(captured);
  }
  const auto again = [traced](Tensors given) {
    for (Tensor& x : given) {
      const bool is_a_number =
          std::holds_alternative<detail::Filling>(detail::TensorAccess::node(x)->attributes);
      if (!is_a_number && !detail::formula_of(x))
        x = detail::Term(traced->call, x).apply(ir::Op::barrier).tensor();
    }
    return (*traced)(given);
  };
  const auto once = [traced](const Tensors& given) { return (*traced)(given); };
  return record_formulas(
      call, {once, once, again, detail::mode_of(traced->results, traced->trace), detail::kRematRule}, inputs);
}

}  // namespace

TensorFunction remat(TensorFunction function, Caller caller) {
  const Call call{"remat", caller};
  if (!function) call.fail<Error>("there is no function");
  return [call, function = std::move(function)](const Tensors& arguments) {
    return call_rematerialized(call, function, arguments);
  };
}

}  // namespace plait
