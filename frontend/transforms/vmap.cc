// The function is traced once, for one element of the batch, and replayed for all of them.
#include <utility>

#include <plait/transforms.h>

#include "frontend/ops/view_builder.h"
#include "frontend/transforms/replay.h"

namespace plait {
namespace {

using detail::Call, detail::describe, detail::Mapped;
using MapAxes = std::vector<std::optional<int>>;

MapAxes one_for_each(const Call& call, const MapAxes& axes, size_t count, const char* option,
                     const char* what) {
  if (axes.size() <= 1) return MapAxes(count, axes.empty() ? 0 : axes.front());
  if (axes.size() != count)
    call.fail<Error>(option, " has ", axes.size(), " entries, for ", count, " ", what);
  return axes;
}

// Each mapped argument with its mapped axis first, and nothing for the others. Sets the size of the batch.
Tensors batches_of(const Call& call, const Tensors& arguments, const MapAxes& axes,
                   std::optional<Extent>& batch) {
  Tensors batches(arguments.size());
  for (size_t k = 0; k < arguments.size(); ++k) {
    const Tensor& x = call.defined(arguments[k]);
    if (!axes[k]) continue;
    if (x.ndim() == 0)
      call.fail<ShapeError>("cannot map ", describe(x),
                            ", which has no axis: to share it, give it none in in_axes");
    const int axis = call.axis(x, *axes[k]);
    if (!batch) batch = x.extent(axis);
    if (!call.agree(*batch, x.extent(axis))) {
      call.fail<ShapeError>("the mapped axes must have one extent, but one has ", describe(*batch),
                            ", and axis ", axis, " of ", describe(x), " has ", describe(x.extent(axis)));
    }
    detail::ViewBuilder view(call, x);
    view.map_axis(axis, *batch);
    view.keep(0, axis);
    view.keep(axis + 1, x.ndim());
    batches[k] = view.finish();
  }
  if (!batch) call.fail<Error>("no argument is mapped, so the size of the batch is unknown");
  return batches;
}

Tensor shared_result(const Call& call, Mapped result, size_t number) {
  if (result.is_batched)
    call.fail<Error>("result ", number, " depends on a mapped argument, so out_axes must give it an axis");
  return std::move(result.tensor);
}

}  // namespace

Tensors detail::call_mapped(std::string_view op, const TensorFunction& function, const Tensors& arguments,
                            const MapOptions& options, Caller caller) {
  const Call call{op, caller};
  Substitution substitution{.batches_users_rules = true};
  const Tensors batches = batches_of(
      call, arguments, one_for_each(call, options.in_axes, arguments.size(), "in_axes", "arguments"),
      substitution.batch);
  std::optional<Trace> trace(std::in_place, Trace::Kind::body);
  Replay replay(call, trace->number(), substitution);
  Tensors elements = arguments;
  for (size_t k = 0; k < arguments.size(); ++k) {
    const Tensor& x = batches[k];
    if (!x.defined()) continue;
    elements[k] = record_parameter(x.dtype(), words_of(shape_of(x)).subspan(1), x.device(), call.caller);
    replay.bind(elements[k], {x, true});
  }
  const Tensors traced = function(elements);
  trace.reset();

  const MapAxes axes = one_for_each(call, options.out_axes, traced.size(), "out_axes", "results");
  Tensors results;
  for (size_t k = 0; k < traced.size(); ++k) {
    const Tensor& x = traced[k];
    if (!x.defined()) call.fail<Error>("result ", k, " of the function holds nothing");
    if (!axes[k]) {
      results.push_back(record_copy(shared_result(call, replay(x), k), call.caller));
      continue;
    }
    const int axis = call.axis(x, *axes[k], 1);
    const Tensor all =
        same(*substitution.batch, 0)
            ? record_constant({to_ir(x.dtype()), 0}, substitution.of(x.shape(), true), x.device())
            : replay.batched(x);
    // As any op's result, it is row-major and shares no storage.
    results.push_back(record_copy(moved_axis(call, all, 0, axis), call.caller));
  }
  return results;
}

TensorFunction vmap(TensorFunction function, MapOptions options, Caller caller) {
  const Call call{"vmap", caller};
  if (!function) call.fail<Error>("there is no function");
  return [call, function = std::move(function), options = std::move(options)](const Tensors& arguments) {
    return detail::call_mapped(call.op, function, arguments, options, call.caller);
  };
}

}  // namespace plait
