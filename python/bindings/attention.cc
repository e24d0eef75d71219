// Attention.
#include "python/bindings/bindings.h"

namespace plait::python {

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](Arg q, const Tensor& k, const Tensor& v, bool causal, const std::optional<Tensor>& mask,
         std::optional<double> scale) { return attention(q, k, v, {causal, mask, scale}); },
      "q"_a, "k"_a, "v"_a, nb::kw_only(), "causal"_a = false, "mask"_a = nb::none(), "scale"_a = nb::none(),
      "softmax(scale * q @ k.mT) @ v, in one kernel that never stores the scores.");
}

}  // namespace plait::python
