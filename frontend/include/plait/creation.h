// Making tensors from data, from memory and from formulas.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/tensor.h>

#pragma GCC visibility push(default)
namespace plait {

namespace detail {
// A row-major tensor on `count` elements at `data`, which it now owns. Throws unless the shape has that many.
[[nodiscard]] Tensor adopt(void* data, size_t count, DType dtype, Shape shape, std::function<void()> release,
                           Caller caller);
void check_row_length(size_t length, size_t expected, Caller caller);
}  // namespace detail

// Takes over the vector's memory: move it in, and nothing is copied. The dtype is T's.
template <Number T>
[[nodiscard]] Tensor from_vector(std::vector<T> values, Shape shape, Caller caller = Caller::current()) {
  using Elements = std::vector<detail::Stored<T>>;
  std::shared_ptr<Elements> owner;
  if constexpr (std::is_same_v<detail::Stored<T>, T>) {
    owner = std::make_shared<Elements>(std::move(values));
  } else {
    owner = std::make_shared<Elements>(values.begin(), values.end());
  }
  return detail::adopt(
      owner->data(), owner->size(), detail::dtype_of<T>(), std::move(shape),
      [owner]() mutable { owner.reset(); }, caller);
}

// Copies row-major elements into memory aligned to 64 bytes.
[[nodiscard]] Tensor from_bytes(std::span<const std::byte> bytes, Shape shape, DType dtype,
                                Caller = Caller::current());

// A view of the storage, row-major unless strides are given. Throws unless every element lies inside it.
[[nodiscard]] Tensor from_storage(Storage storage, DType dtype, Shape shape,
                                  std::optional<Strides> strides = none, size_t byte_offset = 0,
                                  Caller = Caller::current());

// A view of your memory, with no copy. `first` is element (0, ..., 0), and the strides are in elements. plait
// reads the memory when a result is computed, so keep it alive and unchanged until `release` is called.
[[nodiscard]] Tensor borrow(const void* first, DType dtype, const Shape& shape, const Strides& strides,
                            std::function<void()> release = {}, Caller = Caller::current());

// Copies row-major elements from a span, a vector or an array, which may then change or go. The dtype is
// theirs. With no shape, the result is a vector.
template <std::ranges::contiguous_range Range>
  requires detail::Element<std::ranges::range_value_t<Range>>
[[nodiscard]] Tensor tensor(const Range& elements, Shape shape, Caller caller = Caller::current()) {
  return from_bytes(std::as_bytes(std::span(elements)), std::move(shape),
                    detail::dtype_of<std::ranges::range_value_t<Range>>(), caller);
}

template <std::ranges::contiguous_range Range>
  requires detail::Element<std::ranges::range_value_t<Range>>
[[nodiscard]] Tensor tensor(const Range& elements, Caller caller = Caller::current()) {
  return tensor(elements, Shape{std::ranges::size(elements)}, caller);
}

// Literals of rank 0 to 3. The dtype is T's: tensor({1.f}) is f32, tensor({1.}) is f64, tensor({1}) is i32.
template <Number T>
[[nodiscard]] Tensor tensor(T value, Caller caller = Caller::current()) {
  return from_vector(std::vector<T>{value}, {}, caller);
}

template <Number T>
[[nodiscard]] Tensor tensor(std::initializer_list<T> values, Caller caller = Caller::current()) {
  return from_vector(std::vector<T>(values), {values.size()}, caller);
}

template <Number T>
[[nodiscard]] Tensor tensor(std::initializer_list<std::initializer_list<T>> rows,
                            Caller caller = Caller::current()) {
  const size_t width = rows.size() == 0 ? 0 : rows.begin()->size();
  std::vector<T> values;
  for (const auto& row : rows) {
    detail::check_row_length(row.size(), width, caller);
    values.insert(values.end(), row);
  }
  return from_vector(std::move(values), {rows.size(), width}, caller);
}

template <Number T>
[[nodiscard]] Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> planes,
                            Caller caller = Caller::current()) {
  const size_t height = planes.size() == 0 ? 0 : planes.begin()->size();
  const size_t width = height == 0 ? 0 : planes.begin()->begin()->size();
  std::vector<T> values;
  for (const auto& plane : planes) {
    detail::check_row_length(plane.size(), height, caller);
    for (const auto& row : plane) {
      detail::check_row_length(row.size(), width, caller);
      values.insert(values.end(), row);
    }
  }
  return from_vector(std::move(values), {planes.size(), height, width}, caller);
}

// The dtype of floats that are given none: f32 at first, or f64. It holds for the whole process, and for the
// ops that are recorded from now on. docs/semantics.md says how such an f32 value meets an f64 tensor.
void set_default_float(DType dtype, Caller = Caller::current());
DType default_float();

// The rest are formulas: they take no memory unless they are evaluated themselves. With no dtype, they have
// the default float.
[[nodiscard]] Tensor zeros(const Shape& shape, std::optional<DType> dtype = none, Device device = cpu,
                           Caller = Caller::current());
[[nodiscard]] Tensor ones(const Shape& shape, std::optional<DType> dtype = none, Device device = cpu,
                          Caller = Caller::current());
// With no dtype, a float gives the default float, an integer i64, and a tensor, which is broadcast, its own.
[[nodiscard]] Tensor full(const Shape& shape, Operand value, std::optional<DType> dtype = none,
                          Device device = cpu);

// With the shape and the device of x, and by default its dtype.
[[nodiscard]] Tensor zeros_like(Arg x, std::optional<DType> dtype = none);
[[nodiscard]] Tensor ones_like(Arg x, std::optional<DType> dtype = none);
[[nodiscard]] Tensor full_like(Arg x, Operand value, std::optional<DType> dtype = none);

// start, start + step, ... up to but not including stop. With no dtype, integers give i64.
// A bound that is a tensor has one element, and is computed at once, since the shape depends on it. If it is
// a float, it gives the result its dtype.
[[nodiscard]] Tensor arange(Extent stop, DType dtype = i64, Device device = cpu, Caller = Caller::current());
[[nodiscard]] Tensor arange(Operand start, Operand stop, Operand step = 1, std::optional<DType> dtype = none,
                            Device device = cpu);

// `count` evenly spaced values. The first is exactly start, and the last exactly stop.
[[nodiscard]] Tensor linspace(double start, double stop, Extent count, std::optional<DType> dtype = none,
                              Device device = cpu, Caller = Caller::current());
// An end may be a tensor of one element, which stays pending. It gives the result its device and, if it is a
// float, its dtype.
[[nodiscard]] Tensor linspace(Operand start, Operand stop, Extent count, std::optional<DType> dtype = none,
                              std::optional<Device> device = none);

// The identity matrix.
[[nodiscard]] Tensor eye(Extent size, std::optional<DType> dtype = none, Device device = cpu,
                         Caller = Caller::current());
// Ones on a diagonal, and zeros elsewhere. A positive offset lies above the main one.
[[nodiscard]] Tensor eye(Extent rows, Extent columns, int64_t offset = 0, std::optional<DType> dtype = none,
                         Device device = cpu, Caller = Caller::current());

}  // namespace plait
#pragma GCC visibility pop
