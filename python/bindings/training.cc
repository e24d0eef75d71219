// Optimizers and checkpoints on flat lists, for plait/_training.py. Where C++ rebinds the handles in a list,
// these write to Python's tensors, so that every name and view of one sees the change.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <filesystem>
#include <unordered_set>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

// Lists of tensors that are to be written, all or none.
class Targets {
 public:
  Targets(const nb::list& first, const nb::list& second)
      : values{tensors_in(first), tensors_in(second)}, objects_{nb::tuple(first), nb::tuple(second)} {
    std::unordered_set<const void*> bases;
    for (const nb::tuple& objects : objects_) {
      for (const nb::handle object : objects) {
        const Array& target = *Array::in(object);
        target.check_writable();
        if (bases.insert(target.base_identity()).second) continue;
        throw nb::value_error(
            "two of the tensors to update are the same, or are views of one tensor, which may overlap: list "
            "a shared weight once, and copy() the parts of a larger tensor");
      }
    }
  }

  void write() const {
    for (size_t list = 0; list < values.size(); ++list) {
      for (size_t position = 0; position < values[list].size(); ++position)
        Array::in(objects_[list][position])->replace(values[list][position], here());
    }
  }

  std::array<Tensors, 2> values;

 private:
  std::array<nb::tuple, 2> objects_;
};

// The old values have lost their handles by the time of the evaluation, so it can work in place.
template <auto kRecord, class Options>
void step(const nb::list& parameters, const nb::list& state, const Tensors& gradients, const Operand& rate,
          const Options& options) {
  Targets targets(parameters, state);
  auto& [new_parameters, new_state] = targets.values;
  for (const Tensor& gradient : gradients) TraceScope::check_assigned(Operand(gradient, here()));
  kRecord(new_parameters, new_state, gradients, rate.lend(), options);
  targets.write();
  new_parameters.insert(new_parameters.end(), new_state.begin(), new_state.end());
  unlocked([&](Caller caller) { eval(new_parameters, caller); });
}

template <Tensors (*kState)(const Tensors&, Caller)>
Tensors initial_state(const Tensors& parameters) {
  return unlocked([&](Caller caller) { return kState(parameters, caller); });
}

}  // namespace

void bind_training(nb::module_& module) {
  module.def("_sgd_state", initial_state<sgd_state>)
      .def("_adamw_state", initial_state<adamw_state>)
      .def(
          "_sgd_step",
          [](const nb::list& parameters, const nb::list& state, const Tensors& gradients, Operand rate,
             double momentum, bool nesterov, double weight_decay, const std::vector<bool>& decays) {
            step<detail::record_sgd_step>(parameters, state, gradients, rate,
                                          SgdOptions{momentum, nesterov, weight_decay, decays});
          },
          "parameters"_a, "state"_a, "gradients"_a, "rate"_a, "momentum"_a, "nesterov"_a, "weight_decay"_a,
          "decays"_a)
      .def(
          "_adamw_step",
          [](const nb::list& parameters, const nb::list& state, const Tensors& gradients, Operand rate,
             double beta1, double beta2, double eps, double weight_decay, const std::vector<bool>& decays) {
            step<detail::record_adamw_step>(parameters, state, gradients, rate,
                                            AdamWOptions{beta1, beta2, eps, weight_decay, decays});
          },
          "parameters"_a, "state"_a, "gradients"_a, "rate"_a, "beta1"_a, "beta2"_a, "eps"_a, "weight_decay"_a,
          "decays"_a)
      .def(
          "_clip_grad_norm",
          [](const nb::list& gradients, double max_norm) {
            Targets targets(gradients, nb::list());
            Tensor norm = clip_grad_norm(targets.values[0], max_norm, here());
            targets.write();
            return norm;
          },
          "gradients"_a, "max_norm"_a)
      .def(
          "_save_checkpoint",
          [](const std::filesystem::path& path, const Tensors& parameters, const Tensors& state,
             const Metadata& metadata) {
            unlocked([&](Caller caller) { save_checkpoint(path, parameters, state, metadata, caller); });
          },
          "path"_a, "parameters"_a, "state"_a, "metadata"_a)
      .def(
          "_load_checkpoint",
          [](const std::filesystem::path& path, const nb::list& parameters,
             const std::optional<nb::list>& state) {
            Targets targets(parameters, state.value_or(nb::list()));
            Metadata metadata = unlocked([&](Caller caller) {
              return state ? load_checkpoint(path, targets.values[0], targets.values[1], caller)
                           : load_checkpoint(path, targets.values[0], caller);
            });
            targets.write();
            return metadata;
          },
          "path"_a, "parameters"_a, "state"_a.none());
}

}  // namespace plait::python
