// The functions behind plait/fft.py, which gives them their names, defaults and docstrings.
#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using fft::Norm;

Norm norm_of(const std::optional<std::string>& name) {
  return choice<Norm>("norm", name.value_or("backward"),
                      {{"backward", Norm::backward}, {"ortho", Norm::ortho}, {"forward", Norm::forward}});
}

// C++ takes an empty list where Python takes None.
Axes listed_axes(const std::optional<Axes>& axes) {
  if (axes && axes->size() == 0) throw std::invalid_argument("axes is empty: pass None for all of them");
  return axes.value_or(Axes{});
}

template <Tensor (*kTransform)(Arg, std::optional<Extent>, Axis, Norm)>
Tensor along_one(Arg x, std::optional<Extent> n, Axis axis, const std::optional<std::string>& norm) {
  return kTransform(x, n, axis, norm_of(norm));
}

template <Tensor (*kTransform)(Arg, const Shape&, const Axes&, Norm)>
Tensor along_several(Arg x, const std::optional<Shape>& s, const std::optional<Axes>& axes,
                     const std::optional<std::string>& norm) {
  if (s && s->empty()) throw std::invalid_argument("s is empty: pass None for the extents of x");
  return kTransform(x, s.value_or(Shape()), listed_axes(axes), norm_of(norm));
}

template <Tensor (*kFrequencies)(Extent, double, std::optional<DType>, Device, Caller)>
Tensor frequencies(Extent n, double d, std::optional<DType> dtype, std::optional<Device> device) {
  return kFrequencies(n, d, dtype, device.value_or(cpu), here());
}

template <Tensor (*kShift)(Arg, const Axes&)>
Tensor shifted(Arg x, const std::optional<Axes>& axes) {
  return axes && axes->size() == 0 ? lazy_copy(x.tensor()) : kShift(x, axes.value_or(Axes{}));
}

Tensor short_time(Arg x, int64_t n_fft, std::optional<int64_t> hop_length,
                  const std::optional<Tensor>& window, bool center, const std::string& pad_mode,
                  bool normalized) {
  using enum fft::FramePadding;
  const auto padding = choice<fft::FramePadding>(
      "pad_mode", pad_mode, {{"reflect", reflect}, {"constant", constant}, {"edge", edge}, {"wrap", wrap}});
  return fft::stft(x, n_fft, {hop_length, window, center, padding, normalized});
}

Tensor inverse_short_time(Arg x, int64_t n_fft, std::optional<int64_t> hop_length,
                          const std::optional<Tensor>& window, bool center, bool normalized,
                          std::optional<Extent> length, bool return_complex) {
  return fft::istft(x, n_fft, {hop_length, window, center, normalized, length, return_complex});
}

Tensor convolved(Arg a, const Tensor& b, const std::string& mode, const std::optional<Axes>& axes) {
  using enum fft::ConvolutionMode;
  return fft::fftconvolve(
      a, b, choice<fft::ConvolutionMode>("mode", mode, {{"full", full}, {"same", same}, {"valid", valid}}),
      listed_axes(axes));
}

}  // namespace

void bind_fft(nb::module_& module) {
  const auto axes = "axes"_a.none();
  const auto def_one = [&](const char* name, auto function) {
    module.def(name, function, "x"_a, "n"_a.none(), "axis"_a, "norm"_a.none());
  };
  def_one("_fft", along_one<fft::fft>);
  def_one("_ifft", along_one<fft::ifft>);
  def_one("_rfft", along_one<fft::rfft>);
  def_one("_irfft", along_one<fft::irfft>);
  def_one("_hfft", along_one<fft::hfft>);
  def_one("_ihfft", along_one<fft::ihfft>);
  const auto def_several = [&](const char* name, auto function) {
    module.def(name, function, "x"_a, "s"_a.none(), axes, "norm"_a.none());
  };
  def_several("_fftn", along_several<fft::fftn>);
  def_several("_ifftn", along_several<fft::ifftn>);
  def_several("_rfftn", along_several<fft::rfftn>);
  def_several("_irfftn", along_several<fft::irfftn>);

  const auto hop_length = "hop_length"_a.none();
  const auto window = "window"_a.none();
  module.def("_fftfreq", frequencies<fft::fftfreq>, "n"_a, "d"_a, "dtype"_a.none(), "device"_a.none())
      .def("_rfftfreq", frequencies<fft::rfftfreq>, "n"_a, "d"_a, "dtype"_a.none(), "device"_a.none())
      .def("_fftshift", shifted<fft::fftshift>, "x"_a, axes)
      .def("_ifftshift", shifted<fft::ifftshift>, "x"_a, axes)
      .def("_stft", short_time, "x"_a, "n_fft"_a, hop_length, window, "center"_a, "pad_mode"_a,
           "normalized"_a)
      .def("_istft", inverse_short_time, "x"_a, "n_fft"_a, hop_length, window, "center"_a, "normalized"_a,
           "length"_a.none(), "return_complex"_a)
      .def("_fftconvolve", convolved, "a"_a, "b"_a, "mode"_a, axes);
}

}  // namespace plait::python
