#include <algorithm>
#include <ostream>

#include <absl/container/inlined_vector.h>
#include <plait/shape.h>

#include "frontend/errors.h"

namespace plait {
namespace {

constexpr detail::Call kExtent{"Extent", Caller()};

}  // namespace

void detail::throw_extent_too_large(uint64_t value) {
  kExtent.fail<ShapeError>(value, " does not fit in 63 bits");
}

void detail::throw_no_such_axis(std::ptrdiff_t axis, size_t rank) {
  Call{"Shape", Caller()}.fail<ShapeError>("axis ", axis, " is out of range for rank ", rank);
}

Extent operator+(Extent a, Extent b) { return kExtent.add(a.value_, b.value_); }
Extent operator*(Extent a, Extent b) { return kExtent.multiply(a.value_, b.value_); }

Extent operator-(Extent a, Extent b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a.value_, b.value_, &difference)) {
    kExtent.fail<ShapeError>(a.value_, " - ", b.value_, " does not fit in 63 bits");
  }
  return difference;
}

Extent operator/(Extent a, Extent b) {
  if (b.value_ == 0) kExtent.fail<ShapeError>("cannot divide ", a.value_, " by zero");
  if (b.value_ == -1) return -a;
  const bool rounded_up = a.value_ % b.value_ != 0 && (a.value_ < 0) != (b.value_ < 0);
  return a.value_ / b.value_ - (rounded_up ? 1 : 0);
}

void Shape::allocate_heap() { extents_.heap = new int64_t[size_]; }
void Shape::free_heap() noexcept { delete[] extents_.heap; }

void Shape::copy_heap() {
  const int64_t* source = extents_.heap;
  allocate_heap();
  std::copy_n(source, size_, extents_.heap);
}

Axes::Axes(const int* axes, size_t count) : axes_(absl::InlinedVector<int64_t, 8>(axes, axes + count)) {}

std::ostream& operator<<(std::ostream& stream, Extent extent) { return stream << extent.value(); }
std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << detail::describe(shape);
}
std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << detail::describe(dtype); }
std::ostream& operator<<(std::ostream& stream, Device device) { return stream << detail::describe(device); }

}  // namespace plait
