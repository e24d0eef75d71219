// What a training loop needs beside gradients, as plain functions over tensors. The arithmetic is PyTorch's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include <plait/files.h>
#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

enum class LossReduction : uint8_t { mean, sum, none };
struct CrossEntropyOptions {
  LossReduction reduction = LossReduction::mean;
  std::optional<int64_t> ignored_label = none;  // its rows have no loss, and do not count in a mean
  double label_smoothing = 0;                   // the share of each target that is spread over all classes
};

// logits[..., classes] against integer labels[...]. Reading a result throws IndexError if a label is neither
// a class nor ignored. Unlike an index, a negative label does not count from the end.
[[nodiscard]] Tensor cross_entropy(Arg logits, const Tensor& labels, const CrossEntropyOptions& options = {});

// Zeroes each element with that probability, and divides the others by 1 - probability. Keys are as for rand.
[[nodiscard]] Tensor dropout(Arg x, double probability);
[[nodiscard]] Tensor dropout(Arg key, const Tensor& x, double probability);

// Scales the gradients so that their joint Euclidean norm is at most `max_norm`, and gives the norm that they
// had. It only records, so the scaling becomes part of the optimizer's kernels.
Tensor clip_grad_norm(Tensors& gradients, double max_norm, Caller = Caller::current());

// An optimizer's state is a list of tensors, which are f32 for parameters of a half type. A step rebinds the
// parameters and the state, and computes them all in one evaluation, in place if nothing else can see their
// old values. If any of its inputs comes from a bad index, it throws and
// changes nothing. Inside trace it only records. The rate is a number or a tensor of rank 0.

struct SgdOptions {
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;        // times the parameter, added to its gradient
  std::vector<bool> decays = {};  // for each parameter, whether it decays; all do if this is empty
};

// A velocity for each parameter. With no momentum, an empty state serves too.
[[nodiscard]] Tensors sgd_state(const Tensors& parameters, Caller = Caller::current());
void sgd_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
              const SgdOptions& options = {});

struct AdamWOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0.01;     // times the rate, the share that each parameter loses in a step
  std::vector<bool> decays = {};  // as for SGD
};

// Each parameter's first moment, then each one's second, then the number of steps taken: an i64 of rank 0.
[[nodiscard]] Tensors adamw_state(const Tensors& parameters, Caller = Caller::current());
void adamw_step(Tensors& parameters, Tensors& state, Tensors gradients, Operand rate,
                const AdamWOptions& options = {});

// A safetensors file, whose tensors are named parameters.0, parameters.1, ... and state.0, state.1, ...
void save_checkpoint(const std::filesystem::path& path, const Tensors& parameters, const Tensors& state,
                     const Metadata& metadata = {}, Caller = Caller::current());
// Rebinds each tensor to the file's, on the device that it is on, and gives the metadata. Unless the file has
// just as many, of the same dtypes and shapes, it throws and changes none.
Metadata load_checkpoint(const std::filesystem::path& path, Tensors& parameters, Tensors& state,
                         Caller = Caller::current());
// The parameters alone, whatever state the file has.
Metadata load_checkpoint(const std::filesystem::path& path, Tensors& parameters, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
