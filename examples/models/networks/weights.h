// A checkpoint's tensors, seen from one module: weights["h"][3]["ln_1"].weight() is "h.3.ln_1.weight".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <plait/plait.h>

namespace models {

namespace pl = plait;
using pl::Tensor;

// Where a model runs, and the dtype of its activations and its cache.
struct Placement {
  pl::DType dtype = pl::f32;
  pl::Device device = pl::cpu;
  bool quantizes_activations = false;  // to 8 bits, before each of a language model's dense layers
};

class Weights {
 public:
  // Weights of a half type stay as they are for f32, since kernels widen them as they read. Other floats are
  // converted to the placement's dtype once, here. A pending tensor, such as a quantized one, stays pending
  // if it is on the device.
  Weights(pl::NamedTensors tensors, Placement placement);

  Weights operator[](const std::string& module) const { return {tensors_, prefix_ + module + "."}; }
  Weights operator[](int64_t layer) const { return (*this)[std::to_string(layer)]; }
  bool exists() const;

  const Tensor& get(const std::string& name) const;
  const Tensor& weight() const { return get("weight"); }
  std::optional<Tensor> bias() const;

 private:
  Weights(std::shared_ptr<const pl::NamedTensors> tensors, std::string prefix)
      : tensors_(std::move(tensors)), prefix_(std::move(prefix)) {}

  std::shared_ptr<const pl::NamedTensors> tensors_;
  std::string prefix_;
};

}  // namespace models
