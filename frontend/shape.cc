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

void Shape::allocate_heap() { extents_.heap = new int64_t[size_]; }
void Shape::free_heap() noexcept { delete[] extents_.heap; }

void Shape::copy_heap() {
  const int64_t* source = extents_.heap;
  allocate_heap();
  std::copy_n(source, size_, extents_.heap);
}

Axes::Axes(const int* axes, size_t count) : axes_(absl::InlinedVector<int64_t, 8>(axes, axes + count)) {}
Axes::Axes(const Axis* axes, size_t count) : axes_(absl::InlinedVector<int64_t, 8>(axes, axes + count)) {}

std::ostream& operator<<(std::ostream& stream, Extent extent) { return stream << detail::describe(extent); }
std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << detail::describe(shape);
}
std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << detail::describe(dtype); }
std::ostream& operator<<(std::ostream& stream, Device device) { return stream << detail::describe(device); }

}  // namespace plait
