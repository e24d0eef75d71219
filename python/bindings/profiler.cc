#include "python/bindings/bindings.h"
#include "python/bindings/stages.h"

namespace plait::python {

void bind_profiler(nb::module_& module) {
  nb::class_<KernelProfile>(module, "KernelProfile",
                            "One kernel, as it was launched for some lines of the program.")
      .def_ro("name", &KernelProfile::name, "As perf and Nsight show it.")
      .def_ro("on_gpu", &KernelProfile::on_gpu, "Whether it ran on a GPU.")
      .def_ro("lines", &KernelProfile::lines, "The source lines that it computes, such as 'model.py:41'.")
      .def_ro("calls", &KernelProfile::calls, "How often it was launched.")
      .def_ro("seconds", &KernelProfile::seconds, "The time of all those launches.")
      .def_ro("bytes", &KernelProfile::bytes,
              "What they read and wrote, counting each element once a launch.")
      .def("__repr__", [](const KernelProfile& kernel) {
        return nb::str("KernelProfile({!r}, calls={}, seconds={:.3g})")
            .format(kernel.name, kernel.calls, kernel.seconds);
      });
  nb::class_<Profiler>(
      module, "Profiler",
      "Times every kernel that any thread launches, from its creation until stop() or the end of "
      "its `with` block. Work that is still pending then is not timed.")
      .def(nb::init<>())
      .def("__enter__", [](nb::handle_t<Profiler> self) { return self; })
      .def("__exit__", [](Profiler& self, const nb::args& /*exception*/) { self.stop(); })
      .def("stop", &Profiler::stop, "Stops timing, and keeps the results.")
      .def("kernels", &Profiler::kernels,
           "Each kernel's totals. The one that took the most time comes first.")
      .def(
          "table", [](const Profiler& self) { return decoded(self.table()); }, "The same as text.")
      .def(
          "chrome_trace", [](const Profiler& self) { return decoded(self.chrome_trace()); },
          "JSON for Perfetto or chrome://tracing, with the first 2**20 launches.");
}

}  // namespace plait::python
