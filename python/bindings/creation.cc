#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<Device>;

Tensor import_array(nb::handle object, MaybeDType dtype, MaybeDevice device, bool copy) {
  const bool has_buffer = PyObject_CheckBuffer(object.ptr()) != 0;
  if (nb::hasattr(object, "__dlpack__")) {
    try {
      return import_dlpack(object, device, copy);
    } catch (const nb::python_error& error) {
      // NumPy refuses some layouts and byte orders that a buffer can describe.
      if (!has_buffer || !error.matches(PyExc_BufferError)) throw;
    }
  }
  if (has_buffer) return import_buffer(object, copy);
  if (!copy) throw nb::value_error("only an array can be shared, and copy is False");
  if (nb::isinstance<NamedExtent>(object)) return full({}, *operand_in(object), dtype, device.value_or(cpu));
  return import_sequence(object, dtype);
}

ArrayObject asarray(nb::handle object, MaybeDType dtype, MaybeDevice device, std::optional<bool> copy) {
  const Tensor* given = tensor_in(object);
  const bool is_as_asked = given != nullptr && dtype.value_or(given->dtype()) == given->dtype() &&
                           device.value_or(given->device()) == given->device();
  return is_as_asked && copy != true ? nb::borrow(object) : nb::cast(as_tensor(object, dtype, device, copy));
}

// The dtype of x for a tensor like it, or none if that is to take the default float as x did.
MaybeDType dtype_like(const Tensor& x, MaybeDType given) {
  return given || (detail::has_default_float(x) && default_float() == x.dtype()) ? given : x.dtype();
}

// A default c64 cannot be asked for by leaving out the dtype.
template <Tensor (*kFill)(const Shape&, MaybeDType, Device, Caller)>
Tensor filled_alike(const Tensor& x, MaybeDType dtype, Device device) {
  if (dtype || x.dtype() != c64 || !detail::has_default_float(x) || default_float() != f32)
    return kFill(x.shape(), dtype_like(x, dtype), device, here());
  return make_complex({kFill(x.shape(), none, device, here()), here()}, 0);
}

template <Tensor (*kFill)(const Shape&, MaybeDType, Device, Caller),
          ArrayObject (*kMake)(Tensor) = Array::make>
void def_filled(nb::module_& module, const std::string& name, const std::string& about) {
  module.def(
      name.c_str(),
      [](const Shape& shape, MaybeDType dtype, MaybeDevice device) {
        return kMake(kFill(shape, dtype, device.value_or(cpu), here()));
      },
      "shape"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      (about + " With no dtype, it has the default float.").c_str());
  module.def((name + "_like").c_str(),
             [](const Tensor& x, MaybeDType dtype, MaybeDevice device) {
               return kMake(filled_alike<kFill>(x, dtype, device.value_or(x.device())));
             },
             "x"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
             (about + " It has the shape of x and, by default, its dtype and device.").c_str());
}

Tensor filled_like(const Tensor& x, Operand value, MaybeDType dtype, MaybeDevice device) {
  if (device.value_or(x.device()) == x.device()) return full_like({x, value.caller()}, value, dtype);
  const Tensor model = filled_alike<zeros>(x, dtype, *device);
  return full_like({model, value.caller()}, value);
}

Tensor range(Operand start, std::optional<Operand> stop, Operand step, MaybeDType dtype, MaybeDevice device) {
  return arange(stop ? start : Operand(0, start.caller()), stop.value_or(start), step, dtype,
                device.value_or(cpu));
}

Tensor spaced(Operand start, Operand stop, Extent count, MaybeDType dtype, MaybeDevice device, bool has_end) {
  const auto with_count = [&](Extent all) { return linspace(start.lend(), stop.lend(), all, dtype, device); };
  return has_end ? with_count(count) : with_count(count + 1).narrow(0, 0, count, here());
}

Indexing indexing_named(const std::string& name) {
  return choice<Indexing>("indexing", name, {{"xy", Indexing::xy}, {"ij", Indexing::ij}});
}

}  // namespace

Tensor independent_copy(const Tensor& x) {
  Tensor pending = lazy_copy(x);
  if (x.is_traced() || !detail::reads_borrowed_memory(x)) return pending;
  return unlocked([&](Caller caller) { return pending.eval(caller); });
}

Tensor as_tensor(nb::handle object, MaybeDType dtype, MaybeDevice device, std::optional<bool> copy) {
  const Tensor* given = tensor_in(object);
  const Tensor source = given != nullptr ? *given : import_array(object, dtype, device, copy != false);
  const Tensor cast = dtype ? source.astype(*dtype, here()) : source;
  const bool moves = device && *device != source.device();
  if (copy == false && (moves || cast.dtype() != source.dtype()))
    throw nb::value_error("another dtype or device takes a copy, and copy is False");
  // A new handle would do, but that the value may come from borrowed memory.
  if (given != nullptr && copy == true && !moves)
    return unlocked([&](Caller caller) { return plait::copy({cast, caller}); });
  return moved_to(cast, device);
}

void bind_creation(nb::module_& module) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  def_filled<zeros>(module, "zeros", "A tensor of zeros.");
  def_filled<ones>(module, "ones", "A tensor of ones.");
  def_filled<zeros, Array::make_unfilled>(module, "empty",
                                          "A tensor to assign elements into. They start as zeros.");
  module
      .def("asarray", asarray, "obj"_a, dtype, nb::kw_only(), device, "copy"_a = nb::none(),
           nb::sig("def asarray(obj: object, dtype: plait._dtypes.DTypeLike | None = None, *, device: Device "
                   "| str | None = None, copy: bool | None = None) -> Tensor"),
           "A tensor from numbers, sequences or an array. Foreign memory is copied unless copy is False.")
      .def("_from_bytes",
           [](const nb::bytes& bytes, const Shape& shape, DType type) {
             return from_bytes({static_cast<const std::byte*>(bytes.data()), bytes.size()}, shape, type,
                               here());
           })
      .def(
          "full",
          [](const Shape& shape, Operand value, MaybeDType type, MaybeDevice place) {
            return full(shape, value, type, place.value_or(value.tensor() ? value.tensor()->device() : cpu));
          },
          "shape"_a, "fill_value"_a, dtype, nb::kw_only(), device,
          "A tensor that holds fill_value everywhere. With no dtype, a float gives the default float and an "
          "integer int64.")
      .def("full_like", filled_like, "x"_a, "fill_value"_a, nb::kw_only(), dtype, device,
           "A tensor that holds fill_value everywhere. It has the shape of x and, by default, its dtype and "
           "device.")
      .def("arange", range, "start"_a, "stop"_a = nb::none(), "step"_a = 1, nb::kw_only(), dtype, device,
           "start, start + step, ... up to but not including stop. With one argument, from 0 up to that. A "
           "bound may be a tensor of one element, which is computed now.")
      .def("linspace", spaced, "start"_a, "stop"_a, "num"_a, nb::kw_only(), dtype, device,
           "endpoint"_a = true,
           "num evenly spaced values from start to stop, which may be tensors of one element. With "
           "endpoint=False, stop is left out.")
      .def(
          "eye",
          [](Extent rows, std::optional<Extent> columns, int64_t offset, MaybeDType type, MaybeDevice place) {
            return eye(rows, columns.value_or(rows), offset, type, place.value_or(cpu), here());
          },
          "n_rows"_a, "n_cols"_a = nb::none(), nb::kw_only(), "k"_a = 0, dtype, device,
          "Ones on diagonal k, and zeros elsewhere. A positive k lies above the main diagonal.")
      .def(
          "meshgrid",
          [](const nb::args& arrays, const std::string& indexing) {
            return to_tuple(meshgrid(tensors_in(arrays, "arrays"), indexing_named(indexing), here()));
          },
          "arrays"_a, "indexing"_a = "xy",
          "Each vector, repeated along the axes of the others. With 'xy' the first two axes are swapped, and "
          "with 'ij' they are not.")
      .def(
          "set_default_float", [](DType type) { set_default_float(type, here()); }, "dtype"_a,
          "Chooses float32 or float64 for the floats that are given no dtype from now on.")
      .def("default_float", &default_float,
           "The dtype of floats that are given none: float32, unless set_default_float chose float64.")
      .def("tril", &tril, "x"_a, nb::kw_only(), "k"_a = 0,
           "x with zeros above diagonal k of its last two axes.")
      .def("triu", &triu, "x"_a, nb::kw_only(), "k"_a = 0,
           "x with zeros below diagonal k of its last two axes.");
}

}  // namespace plait::python
