// Extents, shapes and lists of axes.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace plait {

namespace detail {
[[noreturn]] void throw_extent_too_large(uint64_t value);
[[noreturn]] void throw_no_such_axis(std::ptrdiff_t axis, size_t rank);
}  // namespace detail

// A length of an axis, or a position along one. Arithmetic throws on overflow, and division floors.
class Extent {
 public:
  template <std::integral T>
  Extent(T value) : value_(static_cast<int64_t>(value)) {
    if constexpr (std::unsigned_integral<T> && sizeof(T) >= sizeof(int64_t)) {
      if (value_ < 0) detail::throw_extent_too_large(value);
    }
  }

  int64_t value() const { return value_; }

  friend Extent operator+(Extent a, Extent b);
  friend Extent operator-(Extent a, Extent b);
  friend Extent operator*(Extent a, Extent b);
  friend Extent operator/(Extent a, Extent b);
  friend Extent operator-(Extent a) { return 0 - a; }
  friend bool operator==(Extent a, Extent b) { return a.value_ == b.value_; }
  friend bool operator!=(Extent a, Extent b) { return a.value_ != b.value_; }

 private:
  int64_t value_;
};

// A short list of extents. Up to rank 5 it allocates nothing.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Extent> extents) : Shape(Uninitialized{}, extents.size()) {
    int64_t* next = data();
    for (const Extent extent : extents) *next++ = extent.value();
  }
  Shape(std::span<const int64_t> extents) : Shape(Uninitialized{}, extents.size()) {
    int64_t* next = data();
    for (const int64_t extent : extents) *next++ = extent;
  }
  Shape(const std::vector<int64_t>& extents) : Shape(std::span<const int64_t>(extents)) {}

  Shape(const Shape& other) : size_(other.size_), extents_(other.extents_) {
    if (!is_inline()) [[unlikely]]
      copy_heap();
  }
  Shape(Shape&& other) noexcept : size_(std::exchange(other.size_, 0)), extents_(other.extents_) {}
  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    if (!is_inline() || !other.is_inline()) [[unlikely]]
      return *this = Shape(other);
    size_ = other.size_;
    extents_ = other.extents_;
    return *this;
  }
  Shape& operator=(Shape&& other) noexcept {
    std::swap(size_, other.size_);
    std::swap(extents_, other.extents_);
    return *this;
  }
  ~Shape() {
    if (!is_inline()) [[unlikely]]
      free_heap();
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const int64_t* begin() const { return is_inline() ? extents_.local.data() : extents_.heap; }
  const int64_t* end() const { return begin() + size_; }

  // A negative axis counts from the end.
  int64_t operator[](std::ptrdiff_t axis) const {
    const size_t position = static_cast<size_t>(axis) + (axis < 0 ? size_ : 0);
    if (position >= size_) [[unlikely]]
      detail::throw_no_such_axis(axis, size_);
    return begin()[position];
  }

  bool operator==(const Shape& other) const {
    if (size_ != other.size_) return false;
    const int64_t* theirs = other.begin();
    for (const int64_t extent : *this) {
      if (extent != *theirs++) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kInlineRank = 5;
  struct Uninitialized {};
  union Extents {
    std::array<int64_t, kInlineRank> local;
    int64_t* heap;
  };

  Shape(Uninitialized /*tag*/, size_t size) : size_(size) {
    if (!is_inline()) [[unlikely]]
      allocate_heap();
  }
  bool is_inline() const { return size_ <= kInlineRank; }
  int64_t* data() { return is_inline() ? extents_.local.data() : extents_.heap; }
  void allocate_heap();
  void copy_heap();
  void free_heap() noexcept;

  size_t size_ = 0;
  Extents extents_{};
};

// Steps between neighbours along each axis, in elements. They may be zero or negative.
using Strides = Shape;

// One axis or a list of them. A negative axis counts from the end.
class Axes {
 public:
  template <std::integral T>
  Axes(T axis) : axes_{Extent(axis)} {}
  Axes(std::initializer_list<int> axes) : Axes(axes.begin(), axes.size()) {}
  Axes(const std::vector<int>& axes) : Axes(axes.data(), axes.size()) {}

  size_t size() const { return axes_.size(); }
  const int64_t* begin() const { return axes_.begin(); }
  const int64_t* end() const { return axes_.end(); }

 private:
  Axes(const int* axes, size_t count);
  Shape axes_;
};

// Whether a reduced axis stays, with extent 1.
enum class KeepDims : uint8_t { no, yes };
inline constexpr KeepDims keepdims = KeepDims::yes;

std::ostream& operator<<(std::ostream& stream, Extent extent);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace plait
#pragma GCC visibility pop
