#include "frontend/ops/windows.h"

#include "frontend/record.h"

namespace plait::detail {

Extent window_option(const Call& call, const char* name, const Shape& list, int axis, int rank,
                     int64_t least) {
  if (list.size() != 1 && std::ssize(list) != rank)
    call.fail<ShapeError>("the ", name, " ", describe(list), " needs ",
                          rank == 1 ? "1 entry" : absl::StrCat("1 or ", rank, " entries"));
  const Extent entry = list.extent(list.size() == 1 ? 0 : axis);
  call.require<ShapeError>(call.add(entry, -least), [&] {
    return absl::StrCat("the ", name, " ", describe(list), " must be at least ", least);
  });
  return entry;
}

Windows::Windows(const Call& call, const Tensor& x, int rank, const Options& options) {
  if (x.ndim() < rank) call.fail<ShapeError>(describe(x), " has too few axes");
  for (int k = 0; k < rank; ++k) {
    Axis axis{.size = window_option(call, "window", options.size, k, rank, 1),
              .stride = window_option(call, "stride", options.stride, k, rank, 1).value(call.caller),
              .dilation = window_option(call, "dilation", options.dilation, k, rank, 1).value(call.caller),
              .padding = window_option(call, "padding", options.padding, k, rank, 0)};
    const Extent length = x.extent(k - rank);
    const Extent padded = call.add(length, call.multiply(axis.padding, 2));
    const Extent span = call.add(call.multiply(axis.size - 1, axis.dilation), 1);
    const Extent room = padded - span;
    call.require<ShapeError>(options.ceil_mode ? call.add(room, axis.stride - 1) : room, [&] {
      return absl::StrCat("a window that spans ", describe(span), " does not fit axis ", x.ndim() - rank + k,
                          " of ", describe(x), ", which is ", describe(padded), " with its padding");
    });
    Extent last = room / axis.stride;
    if (options.ceil_mode) {
      last = max(last, min(call.add(room, axis.stride - 1) / axis.stride,
                           (length + axis.padding - 1) / axis.stride));
      axis.overrun = max(last * axis.stride - room, 0);
    }
    axis.count = last + 1;
    axes_.push_back(axis);
  }
}

Term Windows::extended(const Term& x, const Term& fill, bool by_padding, bool by_overrun) const {
  const Call& call = x.call();
  ExtentList before(x.shape().size(), 0);
  ExtentList extents = extents_of(x.shape());
  size_t position = extents.size() - axes_.size();
  for (const Axis& axis : axes_) {
    before[position] = by_padding ? axis.padding : 0;
    extents[position] = call.add(extents[position] + 2 * before[position], by_overrun ? axis.overrun : 0);
    ++position;
  }
  const Shape shape(extents);
  if (same(shape, x.shape())) return x;
  call.check_shape(shape, x.dtype());
  return {call, record_pad(x.tensor(), Shape(before), shape, fill.tensor(), call.caller)};
}

void Windows::map_across(ViewBuilder& view, int source_rank) const {
  int source = source_rank - static_cast<int>(axes_.size());
  for (const Axis& axis : axes_) view.map_axis(source++, axis.count, axis.stride);
}

void Windows::map_inside(ViewBuilder& view, int source_rank) const {
  int source = source_rank - static_cast<int>(axes_.size());
  for (const Axis& axis : axes_) view.map_axis(source++, axis.size, axis.dilation);
}

}  // namespace plait::detail
