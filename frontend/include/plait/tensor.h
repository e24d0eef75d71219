// The tensor: a cheap handle to a value that never changes. Ops record it, and reading it computes it.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/arguments.h>
#include <plait/dtype.h>
#include <plait/error.h>
#include <plait/shape.h>
#include <plait/storage.h>

namespace plait::detail {
struct Node;
struct OperandAccess;

// The bits of the equal double. A thread that treats subnormals as zero would lose one in a plain conversion.
constexpr uint64_t widened_bits(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  if ((bits & 0x7f80'0000) != 0) return std::bit_cast<uint64_t>(static_cast<double>(number));
  return uint64_t{bits >> 31} << 63 |
         std::bit_cast<uint64_t>(static_cast<int32_t>(bits & 0x7f'ffff) * 0x1p-149);
}
}  // namespace plait::detail

#pragma GCC visibility push(default)
namespace plait {

namespace detail {
// For the library's own use, where the handle is known to outlive the reference.
inline const Shape& shape_of(const Tensor& x);

// Stands for the Caller of an overload that takes no list, so that x.sum({}) can only mean an empty list.
struct NoList {
  NoList(Caller from) : caller(from) {}
  Caller caller;
};
}  // namespace detail

class Operand;

class Tensor {
 public:
  // Holds nothing, as a moved-from tensor does. Any use but defined(), copying and assignment throws.
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  ~Tensor() {
    if (node_ != nullptr) release_handle();
  }

  // Rebinds this handle. Other handles and pending expressions keep the old value.
  Tensor& operator=(Tensor other) &;

  // These rebind it too, to a value of the same shape and dtype. The operand is broadcast and cast, and is
  // not a float unless this tensor is. x.set({0, Slice(1)}, y) is NumPy's x[0, 1:] = y. One that throws
  // leaves the tensor as it was.
  void set(Index index, Operand value) &;
  void set(std::initializer_list<Index> indices, Operand value) &;
  void set(std::span<const Index> indices, Operand value) &;
  Tensor& operator+=(Operand other) &;
  Tensor& operator-=(Operand other) &;
  Tensor& operator*=(Operand other) &;
  Tensor& operator/=(Operand other) &;
  Tensor& operator%=(Operand other) &;
  Tensor& operator&=(Operand other) &;
  Tensor& operator|=(Operand other) &;
  Tensor& operator^=(Operand other) &;
  Tensor& operator<<=(Operand other) &;
  Tensor& operator>>=(Operand other) &;

  // A view is a value of its own, so these could not change x. Compilers quote the line in their message.
  void set(Index, Operand) const&& = delete;  // for x[i].set(j, y), write x.set({i, j}, y)
  void operator=(Operand) const&& = delete;   // for x[i] = y, write x.set(i, y)
  void operator+=(Operand) const&& = delete;  // for x[i] += y, write x.set(i, x[i] + y)
  void operator-=(Operand) const&& = delete;  // for x[i] -= y, write x.set(i, x[i] - y)
  void operator*=(Operand) const&& = delete;  // for x[i] *= y, write x.set(i, x[i] * y)
  void operator/=(Operand) const&& = delete;  // for x[i] /= y, write x.set(i, x[i] / y)

  // Properties. None computes anything, and the layout is the same before and after evaluation.
  bool defined() const { return node_ != nullptr; }
  Shape shape() const { return own_shape(); }
  Extent extent(Axis axis, Caller = Caller::current()) const;
  int64_t size(Axis axis, Caller caller = Caller::current()) const {
    return extent(axis, caller).value(caller);
  }
  int ndim() const { return static_cast<int>(own_shape().size()); }
  int64_t numel(Caller = Caller::current()) const;
  size_t nbytes(Caller = Caller::current()) const;
  DType dtype() const;
  Device device() const;
  Strides strides(Caller = Caller::current()) const;
  int64_t storage_offset() const;  // of the first element, in elements
  size_t byte_offset() const;
  bool is_contiguous() const;
  bool is_evaluated() const;
  bool is_traced() const;          // whether it stands for a value inside trace, and so has no elements
  bool is_differentiated() const;  // whether a gradient that is being taken goes through it
  bool shares_storage_with(const Tensor& other) const;

  // Views, described in <plait/views.h>.
  [[nodiscard]] Tensor reshape(const Shape& shape, Caller = Caller::current()) const;
  [[nodiscard]] Tensor view(const Shape& shape, Caller = Caller::current()) const;
  [[nodiscard]] Tensor flatten(Axis first = 0, Axis last = -1, Caller = Caller::current()) const;
  [[nodiscard]] Tensor permute(const Axes& axes, Caller = Caller::current()) const;
  [[nodiscard]] Tensor transpose(Axis first, Axis second, Caller = Caller::current()) const;
  [[nodiscard]] Tensor t(Caller = Caller::current()) const;
  [[nodiscard]] Tensor narrow(Axis axis, Extent start, Extent length, Caller = Caller::current()) const;
  [[nodiscard]] Tensor slice(Axis axis, std::optional<Extent> start, std::optional<Extent> stop,
                             int64_t step = 1, Caller = Caller::current()) const;
  [[nodiscard]] Tensor squeeze(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor squeeze(const Axes& axes, Caller = Caller::current()) const;
  [[nodiscard]] Tensor unsqueeze(Axis axis, Caller = Caller::current()) const;
  [[nodiscard]] Tensor expand(const Shape& shape, Caller = Caller::current()) const;
  [[nodiscard]] Tensor broadcast_to(const Shape& shape, Caller = Caller::current()) const;
  [[nodiscard]] Tensor flip(const Axes& axes, Caller = Caller::current()) const;
  [[nodiscard]] Tensor unfold(Axis axis, int64_t size, int64_t step, Caller = Caller::current()) const;

  // NumPy's indexing: x[{0, Slice(), Slice(1, none, 2)}] is x[0, :, 1::2]. It is a view unless an index is a
  // tensor: see <plait/indexing.h>.
  [[nodiscard]] Tensor operator[](const Index& index) const;
  [[nodiscard]] Tensor operator[](std::initializer_list<Index> indices) const;
  [[nodiscard]] Tensor operator[](std::span<const Index> indices) const;

  // Each gives this same tensor if it is already as asked. Otherwise `to` computes the value and copies it
  // now.
  [[nodiscard]] Tensor contiguous(Caller = Caller::current()) const;
  [[nodiscard]] Tensor astype(DType dtype, Caller = Caller::current()) const;
  [[nodiscard]] Tensor to(Device device, Caller = Caller::current()) const;

  // Reductions, described in <plait/reductions.h>.
  [[nodiscard]] Tensor sum(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor sum(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor prod(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor prod(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor mean(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor mean(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor max(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor max(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor min(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor min(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor argmax(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor argmax(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor argmin(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor argmin(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor any(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor any(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor all(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor all(const Axes& axes, KeepDims keep = {}, Caller = Caller::current()) const;
  [[nodiscard]] Tensor var(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor var(const Axes& axes, KeepDims keep = {}, double correction = 0,
                           Caller = Caller::current()) const;
  [[nodiscard]] Tensor stddev(detail::NoList = Caller::current()) const;
  [[nodiscard]] Tensor stddev(const Axes& axes, KeepDims keep = {}, double correction = 0,
                              Caller = Caller::current()) const;

  // The rest compute the value. eval stores it, and gives this same tensor. Of a traced
  // value, eval does nothing and the others throw.
  Tensor eval(Caller = Caller::current()) const;
  Storage storage(Caller = Caller::current()) const;

  // The only element, converted as astype converts one with a dtype of its own.
  explicit operator bool() const;
  template <Number T>
  T item(Caller caller = Caller::current()) const {
    detail::Stored<T> value{};
    read_item(&value, detail::dtype_of<T>(), caller);
    return static_cast<T>(value);
  }

  // The elements in row-major order, converted likewise.
  template <Number T>
  std::vector<T> to_vector(Caller caller = Caller::current()) const;
  std::vector<std::byte> to_bytes(Caller = Caller::current()) const;

  // The memory of a contiguous CPU tensor of T's dtype. It lasts until this handle is rebound or destroyed.
  template <detail::Element T>
  std::span<const T> data(Caller caller = Caller::current()) const& {
    const void* first = contiguous_data(detail::dtype_of<T>(), caller);
    return {static_cast<const T*>(first), static_cast<size_t>(numel())};
  }
  template <detail::Element T>
  void data(Caller = Caller::current()) const&& = delete;

  // Writes the elements in row-major order. `destination` has this tensor's dtype and number of elements.
  template <detail::Element T>
    requires(!std::is_const_v<T>)
  void copy_to(std::span<T> destination, Caller caller = Caller::current()) const {
    copy_bytes_to(destination.data(), destination.size(), detail::dtype_of<T>(), caller);
  }
  template <detail::Element T>
  void copy_to(std::vector<T>& destination, Caller caller = Caller::current()) const {
    copy_to(std::span(destination), caller);
  }
  // Computes them straight into strided memory, and leaves what lies between them alone. `first` is element
  // (0, ..., 0), the dtype is this tensor's, and the strides are in elements.
  template <detail::Element T>
    requires(!std::is_const_v<T>)
  void copy_to(T* first, const Strides& strides, Caller caller = Caller::current()) const {
    copy_to(first, detail::dtype_of<T>(), strides, caller);
  }
  void copy_to(void* first, DType dtype, const Strides& strides, Caller = Caller::current()) const;

 private:
  friend struct detail::TensorAccess;
  friend const Shape& detail::shape_of(const Tensor& x);

  void release_handle() noexcept;
  const Shape& own_shape() const;

  // Both throw unless the dtype is `expected`. `count` is in elements.
  const void* contiguous_data(DType expected, Caller caller) const;
  void copy_bytes_to(void* destination, size_t count, DType expected, Caller caller) const;

  // These convert to `dtype`. `allocate` makes room in `vector` for a number of elements.
  using Allocate = void* (*)(void* vector, size_t count);
  void read_item(void* destination, DType dtype, Caller caller) const;
  void read_vector(void* vector, Allocate allocate, DType dtype, Caller caller) const;

  detail::Node* node_ = nullptr;
};

inline const Shape& detail::shape_of(const Tensor& x) { return x.own_shape(); }

using Tensors = std::vector<Tensor>;

// A tensor, a plain number or an extent, as an op's argument. One that is converted from a named tensor
// refers to it, as a reference does. One of a temporary keeps it, and so does every copy, as in an optional
// or a vector.
class Operand {
 public:
  // An argument's conversion, which only refers to the tensor. As a template it yields to the next one.
  template <class = void>
  Operand(const Tensor& tensor, Caller caller = Caller::current()) : tensor_(&tensor), caller_(caller) {}
  explicit Operand(const Tensor& tensor) : kept_(tensor), tensor_(&kept_) {}
  Operand(Tensor&& tensor, Caller caller = Caller::current())
      : kept_(std::move(tensor)), tensor_(&kept_), caller_(caller) {}
  Operand(const Tensor&& tensor, Caller caller = Caller::current())
      : kept_(tensor), tensor_(&kept_), caller_(caller) {}
  template <Number T>
  Operand(T number, Caller caller = Caller::current()) : caller_(caller) {
    if constexpr (detail::ComplexNumber<T>) {
      number_ = {Operand(number.real(), caller).number_.bits, c128};
      imaginary_bits_ = Operand(number.imag(), caller).number_.bits;
    } else if constexpr (std::is_same_v<T, float>) {
      number_ = {detail::widened_bits(number), f64};
    } else if constexpr (std::is_floating_point_v<T>) {
      number_ = {std::bit_cast<uint64_t>(static_cast<double>(number)), f64};
    } else {
      number_ = {static_cast<uint64_t>(+number), std::is_same_v<T, bool> ? boolean
                                                 : std::is_signed_v<T>   ? i64
                                                                         : u64};
    }
  }
  Operand(Extent extent, Caller caller = Caller::current())
      : caller_(caller),
        number_{std::bit_cast<uint64_t>(extent), i64, extent.is_number() ? Kind::plain : Kind::named} {}
  Operand(const Operand& other)
      : kept_(other.tensor_ == nullptr ? Tensor() : *other.tensor_),
        tensor_(other.tensor_ == nullptr ? nullptr : &kept_),
        caller_(other.caller_),
        number_(other.number_),
        imaginary_bits_(other.imaginary_bits_) {}
  Operand& operator=(const Operand& other);

  // Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Caller caller() const { return caller_; }
  // For passing it on to another op: cheaper than a copy, as it refers to this one's tensor.
  Operand lend() const& { return {tensor_, caller_, number_, imaginary_bits_}; }

 private:
  friend struct detail::OperandAccess;

  enum class Kind : uint8_t { plain, named, huge_integer };  // the last is held as the nearest f64
  struct Value {
    uint64_t bits = 0;
    DType dtype = boolean;
    Kind kind = Kind::plain;
  };

  // Field by field: a wider load of what was just stored would stall the processor.
  Operand(const Tensor* tensor, Caller caller, const Value& number, uint64_t imaginary_bits = 0)
      : tensor_(tensor),
        caller_(caller),
        number_{number.bits, number.dtype, number.kind},
        imaginary_bits_(imaginary_bits) {}

  Tensor kept_;
  const Tensor* tensor_ = nullptr;
  Caller caller_;
  Value number_;
  uint64_t imaginary_bits_ = 0;  // of a complex number, as an f64. `number_` has its real part
};

// Computes the tensors together, so that they share work and kernels.
void eval(const Tensors& tensors, Caller = Caller::current());
template <std::same_as<Tensor>... Rest>
void eval(Arg first, const Rest&... rest) {
  eval(Tensors{first.tensor(), rest...}, first.caller());
}

// The value, computed now into row-major memory of its own: it holds on to nothing borrowed.
[[nodiscard]] Tensor copy(Arg x);

// Whether the dtypes, the shapes and the bytes of each element agree, whatever the layouts.
[[nodiscard]] bool equal(Arg a, const Tensor& b);
// Whether |a - b| <= atol + rtol * |b| everywhere, after broadcasting. NaN is close to nothing, and an
// infinity only to itself.
[[nodiscard]] bool allclose(Arg a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

// Prints as NumPy does. Long axes are elided, and only the elements shown are computed.
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

// Masks combine with & and |.
[[nodiscard]] Tensor operator&&(const Tensor&, const Tensor&) = delete;
[[nodiscard]] Tensor operator||(const Tensor&, const Tensor&) = delete;

template <Number T>
std::vector<T> Tensor::to_vector(Caller caller) const {
  using Elements = std::vector<detail::Stored<T>>;
  const Allocate allocate = [](void* vector, size_t count) -> void* {
    static_cast<Elements*>(vector)->resize(count);
    return static_cast<Elements*>(vector)->data();
  };
  Elements elements;
  read_vector(&elements, allocate, detail::dtype_of<T>(), caller);
  if constexpr (std::is_same_v<detail::Stored<T>, T>) {
    return elements;
  } else {
    return std::vector<T>(elements.begin(), elements.end());
  }
}

}  // namespace plait
#pragma GCC visibility pop
