// Pools.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// An average has one more option: whether it counts the padding.
template <Tensor (*kPool)(Arg, const Shape&, const PoolOptions&), class... More>
Tensor pooled(Arg x, const Shape& window, const std::optional<Shape>& stride, const Shape& padding,
              const Shape& dilation, bool ceil_mode, More... more) {
  return kPool(x, window, {stride.value_or(Shape()), padding, dilation, ceil_mode, more...});
}

}  // namespace

void bind_pooling(nb::module_& module) {
  const auto def = [&](const char* name, auto pool, const std::string& about, const auto&... more) {
    const std::string text = about +
                             " The stride is by default the window's size. ceil_mode keeps a last window "
                             "that starts inside, but runs over the end.";
    module.def(name, pool, "x"_a, "window"_a, "stride"_a = nb::none(), "padding"_a = 0, nb::kw_only(),
               "dilation"_a = 1, "ceil_mode"_a = false, more..., text.c_str());
  };
  const auto counts_padding = "count_include_pad"_a = true;
  def("max_pool1d", pooled<max_pool1d>, "The largest element of each window along the last axis.");
  def("max_pool2d", pooled<max_pool2d>, "The largest element of each window over the last two axes.");
  def("avg_pool1d", pooled<avg_pool1d, bool>, "The mean of each window along the last axis.", counts_padding);
  def("avg_pool2d", pooled<avg_pool2d, bool>, "The mean of each window over the last two axes.",
      counts_padding);
}

}  // namespace plait::python
