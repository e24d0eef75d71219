#include "examples/models/networks/weights.h"

#include <stdexcept>

namespace models {

Weights::Weights(pl::NamedTensors tensors, Placement placement) {
  for (auto& [name, x] : tensors) {
    if (!x.is_evaluated() && x.device() == placement.device) continue;
    const bool is_half = x.dtype() == pl::f16 || x.dtype() == pl::bf16;
    const bool is_float = is_half || x.dtype() == pl::f32 || x.dtype() == pl::f64;
    if (!is_float && name.ends_with("weight"))
      throw std::runtime_error("the weight '" + name +
                               "' is quantized, which this example implements only for GGUF files");
    const bool converts = is_float && !(is_half && placement.dtype == pl::f32);
    x = (converts ? x.astype(placement.dtype) : x).to(placement.device).eval();
    pl::release_memory();  // what the original took
  }
  tensors_ = std::make_shared<const pl::NamedTensors>(std::move(tensors));
}

bool Weights::exists() const {
  const auto next = tensors_->lower_bound(prefix_);
  return next != tensors_->end() && next->first.starts_with(prefix_);
}

const Tensor& Weights::get(const std::string& name) const {
  const auto found = tensors_->find(prefix_ + name);
  if (found == tensors_->end())
    throw std::runtime_error("the checkpoint has no tensor '" + prefix_ + name + "'");
  return found->second;
}

std::optional<Tensor> Weights::bias() const {
  const auto found = tensors_->find(prefix_ + "bias");
  return found == tensors_->end() ? pl::none : std::optional(found->second);
}

}  // namespace models
