#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Key = std::optional<Tensor>;

// A draw has one form that takes a key, and one that takes a device.
template <class Keyed, class Unkeyed>
Tensor drawn(const Key& key, std::optional<Device> device, Keyed keyed, Unkeyed unkeyed) {
  if (!key) return unkeyed(device.value_or(cpu));
  return keyed(Arg(moved_to(*key, device), here()));
}

}  // namespace

void bind_random(nb::module_& module) {
  const auto key = "key"_a = nb::none();
  const auto device = "device"_a = nb::none();
  module
      .def("manual_seed", &manual_seed, "seed"_a,
           "Restarts the process's generator, which serves the draws that are given no key.")
      .def(
          "random_key",
          [](uint64_t seed, std::optional<Device> place) {
            return random_key(seed, place.value_or(cpu), here());
          },
          "seed"_a, nb::kw_only(), device, "A key: the same one gives the same draws.")
      .def("split_key", &split_key, "key"_a, "count"_a = 2, "A vector of independent keys.")
      .def(
          "rand",
          [](const Shape& shape, std::optional<DType> dtype, const Key& given, std::optional<Device> place) {
            return drawn(
                given, place, [&](Arg own) { return rand(own, shape, dtype); },
                [&](Device on) { return rand(shape, dtype, on, here()); });
          },
          "shape"_a, nb::kw_only(), "dtype"_a = nb::none(), key, device, "Random floats, uniform on [0, 1).")
      .def(
          "randn",
          [](const Shape& shape, std::optional<DType> dtype, const Key& given, std::optional<Device> place) {
            return drawn(
                given, place, [&](Arg own) { return randn(own, shape, dtype); },
                [&](Device on) { return randn(shape, dtype, on, here()); });
          },
          "shape"_a, nb::kw_only(), "dtype"_a = nb::none(), key, device,
          "Random floats, normal with mean 0 and variance 1.")
      .def(
          "randint",
          [](int64_t low, int64_t high, const Shape& shape, std::optional<DType> dtype, const Key& given,
             std::optional<Device> place) {
            return drawn(
                given, place, [&](Arg own) { return randint(own, low, high, shape, dtype.value_or(i64)); },
                [&](Device on) { return randint(low, high, shape, dtype.value_or(i64), on, here()); });
          },
          "low"_a, "high"_a, "shape"_a, nb::kw_only(), "dtype"_a = nb::none(), key, device,
          "Uniform on the integers from low up to but not including high.")
      .def(
          "randperm",
          [](Extent count, std::optional<DType> dtype, const Key& given, std::optional<Device> place) {
            return drawn(
                given, place, [&](Arg own) { return randperm(own, count, dtype.value_or(i64)); },
                [&](Device on) { return randperm(count, dtype.value_or(i64), on, here()); });
          },
          "count"_a, nb::kw_only(), "dtype"_a = nb::none(), key, device,
          "The numbers below count, in a random order.")
      .def(
          "multinomial",
          [](Arg weights, Extent count, bool replaces, const Key& given) {
            const Replacement how = replaces ? with_replacement : Replacement::no;
            return given ? multinomial({*given, weights.caller()}, weights.tensor(), count, how)
                         : multinomial(weights, count, how);
          },
          "weights"_a, "count"_a, nb::kw_only(), "replacement"_a = false, key,
          "Draws count positions along the last axis, each as likely as its share of its row's weights.")
      .def(
          "dropout",
          [](Arg x, double probability, const Key& given) {
            return given ? dropout({*given, x.caller()}, x.tensor(), probability) : dropout(x, probability);
          },
          "x"_a, "probability"_a, nb::kw_only(), key,
          "Zeroes each element with that probability, and divides the others by 1 - probability.");
}

}  // namespace plait::python
