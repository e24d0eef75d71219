// Attention.
#include "python/bindings/bindings.h"

namespace plait::python {

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](Arg q, const Tensor& k, const Tensor& v, bool causal, const std::optional<Tensor>& mask,
         std::optional<double> scale, std::optional<double> softcap, std::optional<int64_t> window) {
        return attention(q, k, v, {causal, mask, scale, softcap, window});
      },
      "q"_a, "k"_a, "v"_a, nb::kw_only(), "causal"_a = false, "mask"_a = nb::none(), "scale"_a = nb::none(),
      "softcap"_a = nb::none(), "window"_a = nb::none(),
      "softmax(scale * q @ k.mT) @ v, in one kernel that never stores the scores. `softcap` bounds the "
      "scores by a tanh, and with `window` a query sees only the keys that are fewer than so many positions "
      "from its own.");
}

}  // namespace plait::python
