#include "frontend/errors.h"

#include <absl/strings/str_join.h>

#include "runtime/cuda/devices.h"
#include "runtime/errors.h"

namespace plait::detail {

std::string describe(DType dtype) { return std::string(ir::name(to_ir(dtype))); }

std::string describe(std::span<const int64_t> extents) {
  return absl::StrCat("[", absl::StrJoin(extents, ", "), "]");
}

std::string describe(const Tensor& x) { return describe(x.dtype()) + describe(x.shape()); }

std::string describe(Device device) {
  if (device == cpu) return "cpu";
  return absl::StrCat(device.kind == Device::Kind::cpu ? "cpu:" : "cuda:", device.index);
}

std::string Call::message(std::string_view problem) const {
  std::string text = std::string(op).append(": ").append(problem);
  if (caller.line() == 0) return text;
  const std::string path = caller.file_name();
  return absl::StrCat(path.substr(path.find_last_of('/') + 1), ":", caller.line(), ": ", text);
}

void Call::check_device(Device device) const {
  if (device == cpu) return;
  if (device.kind != Device::Kind::cuda) fail<DeviceError>(describe(device), " does not exist");
  try {
    runtime::cuda_backend(device.index);
  } catch (const runtime::DeviceFailure& failure) {
    fail<DeviceError>(describe(device), " is not available: ", failure.what());
  } catch (const runtime::BadSetting& failure) {
    fail<Error>(failure.what());
  }
}

void Call::check_same_device(const Tensor& a, const Tensor& b) const {
  if (a.device() == b.device()) return;
  fail<DeviceError>(describe(a), " is on ", describe(a.device()), " and ", describe(b), " is on ",
                    describe(b.device()));
}

void Call::check_dtype(DType dtype) const {
  if (dtype > f64) fail<DTypeError>("there is no dtype number ", static_cast<int>(dtype));
}

int64_t Call::check_shape(const Shape& shape, DType dtype) const {
  check_dtype(dtype);
  if (shape.size() > kMaxRank) fail<ShapeError>("rank ", shape.size(), " is above the limit of ", kMaxRank);
  int64_t bytes = ir::byte_size(to_ir(dtype));
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail<ShapeError>("the shape ", describe(shape), " has a negative extent");
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail<ShapeError>("the size of ", describe(dtype), describe(shape), " does not fit in 63 bits");
    }
    count *= extent;
  }
  return count;
}

int Call::axis(const Tensor& x, int64_t axis, int added) const {
  const int rank = x.ndim() + added;
  if (axis < -rank || axis >= rank) fail<ShapeError>("axis ", axis, " is out of range for ", describe(x));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

ir::VariableSet Call::axes(const Tensor& x, const Axes& axes) const {
  ir::VariableSet set;
  for (const int64_t given : axes) {
    const int found = axis(x, given);
    if (set.contains(found))
      fail<ShapeError>("axis ", found, " of ", describe(x), " comes twice in ", describe(axes));
    set.insert(found);
  }
  return set;
}

int64_t Call::add(int64_t a, int64_t b) const {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail<ShapeError>(a, " + ", b, " does not fit in 63 bits");
  return sum;
}

int64_t Call::multiply(int64_t a, int64_t b) const {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail<ShapeError>(a, " * ", b, " does not fit in 63 bits");
  return product;
}

}  // namespace plait::detail
