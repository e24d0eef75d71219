// Tensor's methods that are other spellings of free functions.
#include <plait/reductions.h>
#include <plait/tensor.h>
#include <plait/views.h>

namespace plait {

Tensor Tensor::reshape(const Shape& shape, Caller caller) const {
  return plait::reshape({*this, caller}, shape);
}
Tensor Tensor::view(const Shape& shape, Caller caller) const { return plait::view({*this, caller}, shape); }
Tensor Tensor::flatten(Axis first, Axis last, Caller caller) const {
  return plait::flatten({*this, caller}, first, last);
}
Tensor Tensor::permute(const Axes& axes, Caller caller) const {
  return plait::permute({*this, caller}, axes);
}
Tensor Tensor::transpose(Axis first, Axis second, Caller caller) const {
  return plait::transpose({*this, caller}, first, second);
}
Tensor Tensor::t(Caller caller) const { return plait::t({*this, caller}); }
Tensor Tensor::narrow(Axis axis, Extent start, Extent length, Caller caller) const {
  return plait::narrow({*this, caller}, axis, start, length);
}
Tensor Tensor::slice(Axis axis, std::optional<Extent> start, std::optional<Extent> stop, int64_t step,
                     Caller caller) const {
  return plait::slice({*this, caller}, axis, start, stop, step);
}
Tensor Tensor::squeeze(detail::NoList all) const { return plait::squeeze({*this, all.caller}); }
Tensor Tensor::squeeze(const Axes& axes, Caller caller) const {
  return plait::squeeze({*this, caller}, axes);
}
Tensor Tensor::unsqueeze(Axis axis, Caller caller) const { return plait::unsqueeze({*this, caller}, axis); }
Tensor Tensor::expand(const Shape& shape, Caller caller) const {
  return plait::expand({*this, caller}, shape);
}
Tensor Tensor::broadcast_to(const Shape& shape, Caller caller) const {
  return plait::broadcast_to({*this, caller}, shape);
}
Tensor Tensor::flip(const Axes& axes, Caller caller) const { return plait::flip({*this, caller}, axes); }
Tensor Tensor::unfold(Axis axis, int64_t size, int64_t step, Caller caller) const {
  return plait::unfold({*this, caller}, axis, size, step);
}
Tensor Tensor::contiguous(Caller caller) const { return plait::contiguous({*this, caller}); }
Tensor Tensor::astype(DType dtype, Caller caller) const { return plait::astype({*this, caller}, dtype); }

Tensor Tensor::sum(detail::NoList axes) const { return plait::sum({*this, axes.caller}); }
Tensor Tensor::sum(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::sum({*this, caller}, axes, keep);
}
Tensor Tensor::prod(detail::NoList axes) const { return plait::prod({*this, axes.caller}); }
Tensor Tensor::prod(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::prod({*this, caller}, axes, keep);
}
Tensor Tensor::mean(detail::NoList axes) const { return plait::mean({*this, axes.caller}); }
Tensor Tensor::mean(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::mean({*this, caller}, axes, keep);
}
Tensor Tensor::max(detail::NoList axes) const { return plait::max({*this, axes.caller}); }
Tensor Tensor::max(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::max({*this, caller}, axes, keep);
}
Tensor Tensor::min(detail::NoList axes) const { return plait::min({*this, axes.caller}); }
Tensor Tensor::min(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::min({*this, caller}, axes, keep);
}
Tensor Tensor::argmax(detail::NoList axes) const { return plait::argmax({*this, axes.caller}); }
Tensor Tensor::argmax(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::argmax({*this, caller}, axes, keep);
}
Tensor Tensor::argmin(detail::NoList axes) const { return plait::argmin({*this, axes.caller}); }
Tensor Tensor::argmin(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::argmin({*this, caller}, axes, keep);
}
Tensor Tensor::any(detail::NoList axes) const { return plait::any({*this, axes.caller}); }
Tensor Tensor::any(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::any({*this, caller}, axes, keep);
}
Tensor Tensor::all(detail::NoList axes) const { return plait::all({*this, axes.caller}); }
Tensor Tensor::all(const Axes& axes, KeepDims keep, Caller caller) const {
  return plait::all({*this, caller}, axes, keep);
}
Tensor Tensor::var(detail::NoList axes) const { return plait::var({*this, axes.caller}); }
Tensor Tensor::var(const Axes& axes, KeepDims keep, double correction, Caller caller) const {
  return plait::var({*this, caller}, axes, keep, correction);
}
Tensor Tensor::stddev(detail::NoList axes) const { return plait::stddev({*this, axes.caller}); }
Tensor Tensor::stddev(const Axes& axes, KeepDims keep, double correction, Caller caller) const {
  return plait::stddev({*this, caller}, axes, keep, correction);
}

}  // namespace plait
