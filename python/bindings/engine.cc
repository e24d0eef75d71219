// Evaluating, inspecting, and the settings.
#include <nanobind/stl/map.h>

#include "python/bindings/bindings.h"
#include "python/bindings/stages.h"

namespace plait::python {
namespace {

// Tensors, and nested lists, tuples and dicts of them.
Tensors subjects_in(const nb::args& arguments) {
  for (const nb::handle argument : arguments) {
    if (tensor_in(argument) == nullptr)
      return tensors_in(nb::module_::import_("plait._trees").attr("leaves_of")(arguments, "tensors"));
  }
  return tensors_in(arguments);
}

std::map<std::string, int64_t> counter_table() {
  const Counters now = counters();
  return {{"kernels_launched", now.kernels_launched}, {"kernels_compiled", now.kernels_compiled},
          {"disk_cache_hits", now.disk_cache_hits},   {"plans_built", now.plans_built},
          {"bytes_allocated", now.bytes_allocated},   {"library_calls", now.library_calls},
          {"graphs_launched", now.graphs_launched}};
}

}  // namespace

void bind_engine(nb::module_& module) {
  module.def("_version", &version)
      .def(
          "eval",
          [](const nb::args& given) {
            unlocked([tensors = subjects_in(given)](Caller at) { eval(tensors, at); });
          },
          "tensors"_a,
          "Computes and stores the tensors together, so that they share work and kernels. They may be in "
          "nested lists, tuples and dicts.")
      .def(
          "dump",
          [](const nb::args& given, const std::string& stage, const std::string& target) {
            return decoded(unlocked([&, tensors = subjects_in(given)](Caller at) {
              return dump(tensors, stage_named(stage), target, at);
            }));
          },
          "tensors"_a, "stage"_a = "graph", "target"_a = "",
          "The work that evaluating the tensors would take, at one stage of the compiler. It runs no kernel.")
      .def(
          "explain",
          [](const nb::args& given) {
            return decoded(
                unlocked([tensors = subjects_in(given)](Caller at) { return explain(tensors, at); }));
          },
          "tensors"_a,
          "Each kernel that evaluating the tensors would launch, its lines, and why it ends where it does.")
      .def("counters", counter_table,
           "Totals for the process: kernels launched and compiled, bytes allocated and more.")
      .def(
          "set_num_threads", [](int count) { set_num_threads(count, here()); }, "count"_a,
          "The most threads that a kernel runs on, the caller's included. It overrides PLAIT_THREADS.")
      .def("set_fast_math", &set_fast_math, "is_on"_a, "Lets results differ by roundings, for speed.")
      .def(
          "fast_math", [] { return fast_math(here()); }, "Whether fast math is on.")
      .def("release_memory", &release_memory, "Gives back the memory that plait keeps for reuse.")
      .def("cuda_available", &cuda_available, "Whether there is a driver, NVRTC and a GPU.")
      .def(
          "cuda_device", [](int index) { return cuda_device(index, here()); }, "index"_a = 0,
          "That GPU. If it cannot be used, the RuntimeError says what is missing.")
      .def("cuda_device_count", &cuda_device_count, "The number of NVIDIA GPUs that plait can use.")
      .def(
          "synchronize", [](Device device) { unlocked([&](Caller at) { synchronize(device, at); }); },
          "device"_a, "Waits for the work that plait has queued on the device.")
      .def(
          "cuda_stream",
          [](Device device) { return reinterpret_cast<uintptr_t>(cuda_stream(device, here())); }, "device"_a,
          "The handle of the stream on which plait queues the device's work.")
      .def(
          "set_cuda_stream",
          [](Device device, uintptr_t stream) {
            set_cuda_stream(device, reinterpret_cast<void*>(stream), here());
          },
          "device"_a, "stream"_a,
          "Queues the device's later work on this cudaStream_t, which must live until it is replaced.");
}

}  // namespace plait::python
