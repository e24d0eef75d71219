// DLPack's Python protocol: capsules, streams, and who may copy.
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <utility>

#include "python/bindings/bindings.h"

namespace plait::python {
namespace {

using Pair = std::pair<int, int>;

constexpr int kCpu = 1, kCuda = 2, kManaged = 13;
constexpr intptr_t kNoOrdering = -1, kLegacyStream = 1;

template <class Managed>
struct Capsule;
template <>
struct Capsule<DLManagedTensorVersioned> {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
};
template <>
struct Capsule<DLManagedTensor> {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
};

// Null unless it is an unused capsule of this kind. Otherwise the caller now owns the struct.
template <class Managed>
Managed* consume(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Capsule<Managed>::kName) == 0) return nullptr;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Capsule<Managed>::kName));
  PyCapsule_SetName(capsule, Capsule<Managed>::kUsedName);
  return managed;
}

template <class Managed>
nb::object wrap(Managed* managed) {
  const auto destroy = [](PyObject* capsule) {
    const nb::error_scope keep_the_current_error;
    if (Managed* unused = consume<Managed>(capsule)) discard_dlpack(unused);
  };
  PyObject* capsule = PyCapsule_New(managed, Capsule<Managed>::kName, destroy);
  if (capsule != nullptr) return nb::steal(capsule);
  discard_dlpack(managed);
  throw nb::python_error();
}

Pair device_pair(Device device) { return {device == cpu ? kCpu : kCuda, device.index}; }

std::optional<void*> readers_stream(Device device, std::optional<intptr_t> stream) {
  if (device == cpu) {
    if (stream) throw nb::value_error("a tensor on the CPU takes no stream");
    return none;
  }
  if (stream == kNoOrdering) return none;
  if (stream && *stream <= 0) throw nb::value_error("a stream is None, -1, 1, 2 or a handle");
  return reinterpret_cast<void*>(stream.value_or(kLegacyStream));  // NOLINT(performance-no-int-to-ptr)
}

nb::object export_dlpack(const Tensor& given, std::optional<intptr_t> stream, std::optional<Pair> max_version,
                         std::optional<Pair> dl_device, std::optional<bool> copy) {
  if (given.is_traced()) throw nb::buffer_error("a traced tensor has no elements");
  require_constant(given, "another library");
  Device device = given.device();
  if (dl_device && *dl_device != device_pair(device)) {
    if (dl_device->first != kCpu && dl_device->first != kCuda)
      throw nb::buffer_error("plait exports only to the CPU and to CUDA devices");
    if (copy == false) throw nb::buffer_error("exporting to another device takes a copy");
    device = dl_device->first == kCpu ? cpu : Device{Device::Kind::cuda, dl_device->second};
  }
  const DLPackOptions options{readers_stream(device, stream), copy != false};
  const Tensor x = moved_to(given, device);
  if (max_version && max_version->first >= 1)
    return wrap(unlocked([&](Caller caller) { return to_dlpack(x, options, caller); }));
  return wrap(unlocked([&](Caller caller) { return to_legacy_dlpack(x, options, caller); }));
}

nb::object ask_for_capsule(nb::handle object, std::optional<Device> wanted, std::optional<bool> copy) {
  const nb::object place = object.attr("__dlpack_device__")();
  const auto type = nb::cast<int>(nb::int_(place[0])), index = nb::cast<int>(nb::int_(place[1]));
  nb::dict oldest, newer;
  if (wanted == cpu && type != kCpu) {
    newer["dl_device"] = device_pair(cpu);
    newer["copy"] = copy;
  } else if (type == kCuda || type == kManaged) {
    const auto own = reinterpret_cast<intptr_t>(cuda_stream({Device::Kind::cuda, index}, here()));
    oldest["stream"] = std::max(own, kLegacyStream);
  }
  if (copy == false) newer["copy"] = false;
  try {
    return object.attr("__dlpack__")(**oldest, **newer, "max_version"_a = Pair{1, 0});
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return object.attr("__dlpack__")(**oldest);
}

template <class Managed>
Tensor take_over(Managed* managed, bool copy) {
  return unlocked([&](Caller caller) { return from_dlpack(managed, {.copy = copy}, caller); });
}

}  // namespace

Tensor import_dlpack(nb::handle object, std::optional<Device> device, std::optional<bool> copy) {
  const nb::object capsule =
      PyCapsule_CheckExact(object.ptr()) ? nb::borrow(object) : ask_for_capsule(object, device, copy);
  auto* versioned = consume<DLManagedTensorVersioned>(capsule.ptr());
  auto* legacy = consume<DLManagedTensor>(capsule.ptr());
  if (versioned == nullptr && legacy == nullptr)
    throw nb::buffer_error("__dlpack__ gave no unused DLPack capsule");
  const Tensor x =
      versioned != nullptr ? take_over(versioned, copy != false) : take_over(legacy, copy != false);
  if (copy == false && device && *device != x.device())
    throw nb::value_error("moving to another device takes a copy, and copy is False");
  return moved_to(x, device);
}

void bind_dlpack(nb::module_& module, TensorClass& tensor) {
  tensor
      .def("__dlpack__", export_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Tensor& x) { return device_pair(x.device()); });
  module.def(
      "from_dlpack",
      [](nb::handle x, std::optional<Device> device, std::optional<bool> copy) -> ArrayObject {
        try {
          if (tensor_in(x) == nullptr) return Array::make(import_dlpack(x, device, copy));
          const Tensor own = as_tensor(x, none, device, copy != false);
          return copy == false ? nb::borrow(x) : Array::make(own);
        } catch (const DTypeError& error) {
          throw nb::buffer_error(error.what());
        }
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A copy of x, which has __dlpack__ or is a capsule. With copy=False it borrows the memory, which must "
      "not change while a tensor can read "
      "it.");
}

}  // namespace plait::python
