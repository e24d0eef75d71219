// Extents, shapes and lists of axes.
#pragma once

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <plait/error.h>

#pragma GCC visibility push(default)
namespace plait {

class Extent;
class Shape;

namespace detail {
struct ExtentAccess;
class ShapeIterator;

// The 2^32 words from here on stand for named extents. No position or stride comes near them.
inline constexpr int64_t kFirstName = INT64_MIN + (int64_t{1} << 32);
constexpr bool is_name(int64_t word) { return word >> 32 == kFirstName >> 32; }

[[noreturn]] void throw_extent_too_large(uint64_t value);
[[noreturn]] void throw_no_such_axis(std::ptrdiff_t axis, size_t rank);
[[noreturn]] void throw_not_a_number(int64_t word, Caller caller);
Extent add_slowly(Extent a, Extent b);
Extent subtract_slowly(Extent a, Extent b);
Extent multiply_slowly(Extent a, Extent b);
bool compare_named(Extent a, Extent b, Caller caller);
bool compare_named(const Shape& a, const Shape& b);

// Text is a range of integers too, and is never meant as one.
template <class T>
concept Length =
    (std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>) || std::same_as<T, Extent>;

template <class Range>
concept Lengths = !std::same_as<std::remove_cvref_t<Range>, Shape> && std::ranges::input_range<Range> &&
                  Length<std::ranges::range_value_t<Range>>;

// An operator's argument, and the line that passed it.
template <class T>
struct Located {
  template <std::convertible_to<T> From>
  Located(From given, Caller from = Caller::current())
      : value(static_cast<T>(std::move(given))), caller(from) {}
  T value;
  Caller caller;
};
}  // namespace detail

// A length of an axis, or a position along one: an integer or, for trace, a name such as "rows", or
// arithmetic on these. Code that computes with extents works both eagerly and traced. Arithmetic throws on
// overflow, and division floors. A name stands for a number that is not negative.
class Extent {
 public:
  template <std::integral T>
  Extent(T value) : word_(static_cast<int64_t>(value)) {
    if constexpr (sizeof(T) >= sizeof(int64_t)) {
      if (std::unsigned_integral<T> ? word_ < 0 : !is_number()) [[unlikely]]
        detail::throw_extent_too_large(word_);
    }
  }
  Extent(const char* name);
  Extent(const std::string& name);

  bool is_number() const { return !detail::is_name(word_); }
  // Throws unless it is a number.
  int64_t value(Caller caller = Caller::current()) const {
    if (!is_number()) [[unlikely]]
      detail::throw_not_a_number(word_, caller);
    return word_;
  }

  friend Extent operator+(Extent a, Extent b) {
    int64_t sum = 0;
    const bool is_plain = a.is_number() && b.is_number() && !__builtin_add_overflow(a.word_, b.word_, &sum);
    return is_plain ? sum : detail::add_slowly(a, b);
  }
  friend Extent operator-(Extent a, Extent b) {
    int64_t rest = 0;
    const bool is_plain = a.is_number() && b.is_number() && !__builtin_sub_overflow(a.word_, b.word_, &rest);
    return is_plain ? rest : detail::subtract_slowly(a, b);
  }
  friend Extent operator*(Extent a, Extent b) {
    int64_t product = 0;
    const bool is_plain =
        a.is_number() && b.is_number() && !__builtin_mul_overflow(a.word_, b.word_, &product);
    return is_plain ? product : detail::multiply_slowly(a, b);
  }
  friend Extent operator/(Extent a, Extent b);
  friend Extent operator-(Extent a) { return 0 - a; }

  // Throws if the answer depends on what a name stands for.
  friend bool operator==(detail::Located<Extent> a, detail::Located<Extent> b) {
    if (a.value.is_number() && b.value.is_number()) return a.value.word_ == b.value.word_;
    return detail::compare_named(a.value, b.value, a.caller);
  }
  friend bool operator!=(detail::Located<Extent> a, detail::Located<Extent> b) { return !(a == b); }

 private:
  friend class Shape;
  friend struct detail::ExtentAccess;
  struct Word {};
  Extent(Word /*tag*/, int64_t word) : word_(word) {}

  int64_t word_;
};

// A short list of extents. Up to rank 5 it allocates nothing.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Extent> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  explicit Shape(std::span<const Extent> extents) : Shape(Uninitialized{}, extents.size()) {
    int64_t* next = data();
    for (const Extent extent : extents) *next++ = extent.word_;
  }
  Shape(std::span<const int64_t> extents) : Shape(Uninitialized{}, extents.size()) {
    int64_t* next = data();
    for (const int64_t extent : extents) *next++ = extent;
  }
  // One length stands for a vector, as in zeros(3).
  template <detail::Length T>
  Shape(T length) : Shape({Extent(length)}) {}
  // Any range of integers or extents, such as a std::vector<size_t> or a std::array<int, 2>.
  template <detail::Lengths Range>
  Shape(Range&& extents) : Shape(from_range(extents)) {}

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

  // A negative axis counts from the end.
  Extent extent(std::ptrdiff_t axis) const {
    const size_t position = static_cast<size_t>(axis) + (axis < 0 ? size_ : 0);
    if (position >= size_) [[unlikely]]
      detail::throw_no_such_axis(axis, size_);
    return {Extent::Word{}, words()[position]};
  }

  // As numbers: these throw for a named extent.
  int64_t operator[](detail::Located<std::ptrdiff_t> axis) const {
    return extent(axis.value).value(axis.caller);
  }
  const int64_t* begin(Caller caller = Caller::current()) const& {
    for (const int64_t word : std::span(words(), size_)) Extent(Extent::Word{}, word).value(caller);
    return words();
  }
  const int64_t* end() const& { return words() + size_; }
  // Each call of x.shape() gives a new list, so the range from x.shape().begin() to x.shape().end() takes
  // iterators that hold one.
  inline detail::ShapeIterator begin(Caller caller = Caller::current()) const&&;
  inline detail::ShapeIterator end() const&&;

  // Inside trace, it throws if the answer depends on what a name stands for. Outside, different names differ.
  bool operator==(const Shape& other) const {
    if (size_ != other.size_) return false;
    const int64_t* theirs = other.words();
    for (const int64_t extent : std::span(words(), size_)) {
      const int64_t their = *theirs++;
      if (extent != their)
        return (detail::is_name(extent) || detail::is_name(their)) && detail::compare_named(*this, other);
    }
    return true;
  }

 private:
  friend struct detail::ExtentAccess;
  static constexpr size_t kInlineRank = 5;
  struct Uninitialized {};
  union Extents {
    std::array<int64_t, kInlineRank> local;
    int64_t* heap;
  };

  template <class Range>
  static Shape from_range(Range& range) {
    using Span = std::span<const std::ranges::range_value_t<Range>>;
    if constexpr (std::convertible_to<Range&, std::span<const int64_t>> ||
                  std::convertible_to<Range&, std::span<const Extent>>) {
      const Span adjacent(range);
      return Shape(adjacent);
    } else {
      std::vector<Extent> extents;
      for (const auto& extent : range) extents.emplace_back(extent);
      return from_range(extents);
    }
  }

  Shape(Uninitialized /*tag*/, size_t size) : size_(size) {
    if (!is_inline()) [[unlikely]]
      allocate_heap();
  }
  bool is_inline() const { return size_ <= kInlineRank; }
  const int64_t* words() const { return is_inline() ? extents_.local.data() : extents_.heap; }
  int64_t* data() { return is_inline() ? extents_.local.data() : extents_.heap; }
  void allocate_heap();
  void copy_heap();
  void free_heap() noexcept;

  size_t size_ = 0;
  Extents extents_{};
};

namespace detail {
class ShapeIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = int64_t;
  using difference_type = std::ptrdiff_t;
  using reference = int64_t;
  using pointer = void;

  ShapeIterator() = default;
  ShapeIterator(Shape shape, difference_type axis) : shape_(std::move(shape)), axis_(axis) {}

  int64_t operator*() const { return shape_[axis_]; }
  int64_t operator[](difference_type steps) const { return shape_[axis_ + steps]; }
  ShapeIterator& operator+=(difference_type steps) {
    axis_ += steps;
    return *this;
  }
  ShapeIterator& operator-=(difference_type steps) { return *this += -steps; }
  ShapeIterator& operator++() { return *this += 1; }
  ShapeIterator& operator--() { return *this -= 1; }
  ShapeIterator operator++(int) { return {shape_, axis_++}; }
  ShapeIterator operator--(int) { return {shape_, axis_--}; }
  ShapeIterator operator+(difference_type steps) const { return {shape_, axis_ + steps}; }
  ShapeIterator operator-(difference_type steps) const { return {shape_, axis_ - steps}; }
  friend ShapeIterator operator+(difference_type steps, const ShapeIterator& at) { return at + steps; }
  difference_type operator-(const ShapeIterator& other) const { return axis_ - other.axis_; }
  bool operator==(const ShapeIterator& other) const { return axis_ == other.axis_; }
  std::strong_ordering operator<=>(const ShapeIterator& other) const { return axis_ <=> other.axis_; }

 private:
  Shape shape_;
  difference_type axis_ = 0;
};
}  // namespace detail

inline detail::ShapeIterator Shape::begin(Caller caller) const&& { return {*this, begin(caller) - words()}; }
inline detail::ShapeIterator Shape::end() const&& { return {*this, end() - words()}; }

// Steps between neighbours along each axis, in elements. They may be zero or negative.
using Strides = Shape;

namespace detail {
template <class T>
concept AxisNumber = std::convertible_to<T, int> && !std::same_as<T, bool> && !std::floating_point<T>;
}  // namespace detail

// An axis, which counts from the end if it is negative. It is no bool or float: sort(x, true) and
// softmax(x, 0.5) look as if they chose an order and a temperature.
class Axis {
 public:
  template <detail::AxisNumber T>
  Axis(T axis) : axis_(static_cast<int>(axis)) {}
  operator int() const { return axis_; }

 private:
  int axis_;
};

// One axis or a list of them. A negative axis counts from the end.
class Axes {
 public:
  template <std::integral T>
  Axes(T axis) : axes_{Extent(axis)} {}
  // x.sum(true) looks as if it kept the dimensions, so it is refused.
  template <std::same_as<bool> T>
    requires std::integral<T>
  Axes(T) = delete;
  Axes(Axis axis) : Axes(int{axis}) {}
  Axes(std::initializer_list<Axis> axes) : Axes(axes.begin(), axes.size()) {}
  Axes(const std::vector<int>& axes) : Axes(axes.data(), axes.size()) {}

  size_t size() const { return axes_.size(); }
  const int64_t* begin() const { return axes_.begin(); }
  const int64_t* end() const { return axes_.end(); }

 private:
  Axes(const int* axes, size_t count);
  Axes(const Axis* axes, size_t count);
  Shape axes_;
};

// Whether a reduced axis stays, with extent 1.
enum class KeepDims : uint8_t { no, yes };
inline constexpr KeepDims keepdims = KeepDims::yes;

std::ostream& operator<<(std::ostream& stream, Extent extent);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace plait
#pragma GCC visibility pop
