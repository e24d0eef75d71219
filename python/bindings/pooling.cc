// Pools.
#include <nanobind/stl/variant.h>

#include <variant>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// The maxima, or the pair of them and their indices. A union in the stubs would burden every caller.
nb::any as_any(Tensor largest) { return nb::borrow<nb::any>(nb::cast(std::move(largest))); }
nb::any as_any(const std::pair<Tensor, Tensor>& pair) {
  return nb::borrow<nb::any>(to_tuple({pair.first, pair.second}));
}

template <auto kPool, auto kWithIndices>
nb::any max_pooled(Arg x, const Shape& window, const std::optional<Shape>& stride, const Shape& padding,
                   const Shape& dilation, bool ceil_mode, bool return_indices) {
  const PoolOptions options{stride.value_or(Shape()), padding, dilation, ceil_mode};
  return return_indices ? as_any(kWithIndices(x, window, options)) : as_any(kPool(x, window, options));
}

template <auto kPool>
Tensor averaged(Arg x, const Shape& window, const std::optional<Shape>& stride, const Shape& padding,
                const Shape& dilation, bool ceil_mode, bool count_include_pad,
                std::optional<int64_t> divisor) {
  return kPool(x, window,
               {stride.value_or(Shape()), padding, dilation, ceil_mode, count_include_pad, divisor});
}

// In a list, None keeps the length of its axis.
using AdaptiveSize = PerAxis<std::variant<Shape, std::vector<std::optional<Extent>>>>;

Shape lengths_for(const Tensor& x, const AdaptiveSize& size) {
  if (const Shape* shape = std::get_if<Shape>(&size.value)) return *shape;
  const auto& given = std::get<1>(size.value);
  std::vector<Extent> lengths;
  for (const std::optional<Extent>& length : given) {
    const auto axis = static_cast<int>(std::ssize(lengths) - std::ssize(given));
    lengths.push_back(length ? *length : axis >= -x.ndim() ? x.extent(axis) : 1);  // the op refuses too many
  }
  return lengths;
}

template <auto kPool, auto kWithIndices>
nb::any adaptively_max_pooled(Arg x, const AdaptiveSize& size, bool return_indices) {
  const Shape lengths = lengths_for(x.tensor(), size);
  return return_indices ? as_any(kWithIndices(x, lengths)) : as_any(kPool(x, lengths));
}

template <auto kPool>
Tensor adaptively_averaged(Arg x, const AdaptiveSize& size) {
  return kPool(x, lengths_for(x.tensor(), size));
}

template <auto kUnpool>
Tensor unpooled(Arg x, const Tensor& indices, const Shape& window, const std::optional<Shape>& stride,
                const Shape& padding, const std::optional<Shape>& output_size) {
  return kUnpool(x, indices, window, {stride.value_or(Shape()), padding, output_size.value_or(Shape())});
}

// The five functions for one number of axes.
void bind_pools(nb::module_& module, const std::string& suffix, const std::string& axes, auto max_pool,
                auto avg_pool, auto adaptive_max_pool, auto adaptive_avg_pool, auto unpool) {
  const std::string largest = "The largest element of each window over the last " + axes + ".";
  const std::string mean = "The mean of each window over the last " + axes + ".";
  const std::string sliding =
      " The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but "
      "runs "
      "over the end.";
  const std::string adaptive =
      " The windows are chosen to give the lengths in `size`, where None keeps a length.";
  const std::string indices =
      " With return_indices, it also returns the row-major position of each among the pooled axes.";
  const auto def_sliding = [&](const std::string& name, auto pool, const std::string& about,
                               const auto&... more) {
    module.def((name + suffix).c_str(), pool, "x"_a, "window"_a, "stride"_a = nb::none(), "padding"_a = 0,
               nb::kw_only(), "dilation"_a = 1, "ceil_mode"_a = false, more..., about.c_str());
  };
  def_sliding("max_pool", max_pool, largest + sliding + indices, "return_indices"_a = false);
  def_sliding("avg_pool", avg_pool, mean + sliding, "count_include_pad"_a = true,
              "divisor_override"_a = nb::none());
  module
      .def(("adaptive_max_pool" + suffix).c_str(), adaptive_max_pool, "x"_a, "size"_a, nb::kw_only(),
           "return_indices"_a = false, (largest + adaptive + indices).c_str())
      .def(("adaptive_avg_pool" + suffix).c_str(), adaptive_avg_pool, "x"_a, "size"_a,
           (mean + adaptive).c_str())
      .def(("max_unpool" + suffix).c_str(), unpool, "x"_a, "indices"_a, "window"_a, "stride"_a = nb::none(),
           "padding"_a = 0, nb::kw_only(), "output_size"_a = nb::none(),
           ("Zeros, with each element of x at its index from max_pool" + suffix +
            ". output_size gives the last lengths of the result, or its whole shape.")
               .c_str());
}

}  // namespace

void bind_pooling(nb::module_& module) {
  bind_pools(module, "1d", "axis", max_pooled<max_pool1d, max_pool1d_with_indices>, averaged<avg_pool1d>,
             adaptively_max_pooled<adaptive_max_pool1d, adaptive_max_pool1d_with_indices>,
             adaptively_averaged<adaptive_avg_pool1d>, unpooled<max_unpool1d>);
  bind_pools(module, "2d", "two axes", max_pooled<max_pool2d, max_pool2d_with_indices>, averaged<avg_pool2d>,
             adaptively_max_pooled<adaptive_max_pool2d, adaptive_max_pool2d_with_indices>,
             adaptively_averaged<adaptive_avg_pool2d>, unpooled<max_unpool2d>);
  bind_pools(module, "3d", "three axes", max_pooled<max_pool3d, max_pool3d_with_indices>,
             averaged<avg_pool3d>,
             adaptively_max_pooled<adaptive_max_pool3d, adaptive_max_pool3d_with_indices>,
             adaptively_averaged<adaptive_avg_pool3d>, unpooled<max_unpool3d>);
}

}  // namespace plait::python
