// Limits on the length of a sequence that is an argument. A range, or a class of the user's, can stand for
// more items than memory holds, so its length is checked before anything is copied from it.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>

namespace plait::python {

namespace nb = nanobind;

// Of axes, extents, shifts or pads. It is well above the largest rank, so that the op explains a near miss.
inline constexpr size_t kMaxAxisItems = 1024;
// Of tensors, parameters or names.
inline constexpr size_t kMaxListItems = size_t{1} << 22;

// Whether the object is a sequence of more items than the limit, or an endless one. At a depth of 2, the same
// goes for each of its items. It leaves no Python error set.
bool is_too_long(nb::handle object, size_t limit, int depth = 1) noexcept;

// Raises ValueError.
[[noreturn]] void refuse_length(size_t limit);

// The caster `Inner`, behind that check. A caster may not throw while it reads an argument, so this one
// accepts a sequence that is too long, and throws when the function takes the value. A caster around it is
// told by can_cast, and never takes the value.
template <class Inner, size_t kLimit, int kDepth = 1>
class LengthChecked {
 public:
  using Value = typename Inner::Value;
  template <class>
  using Cast = Value&;
  static constexpr auto Name = Inner::Name;

  bool from_python(nb::handle object, uint32_t flags, nb::detail::cleanup_list* cleanup) noexcept {
    is_refused_ = is_too_long(object, kLimit, kDepth);
    return is_refused_ || inner_.from_python(object, flags, cleanup);
  }
  template <class T>
  static nb::handle from_cpp(T&& value, nb::rv_policy policy, nb::detail::cleanup_list* cleanup) {
    return Inner::from_cpp(std::forward<T>(value), policy, cleanup);
  }
  template <class>
  bool can_cast() const noexcept {
    return !is_refused_;
  }
  explicit operator Value&() {
    if (is_refused_) refuse_length(kLimit);
    return inner_.operator Value&();
  }

 private:
  Inner inner_;
  bool is_refused_ = false;
};

// A parameter whose caster is nanobind's own, such as a variant, and that holds lists with an item for each
// axis.
template <class T>
struct PerAxis {
  T value;
};

}  // namespace plait::python

template <class T>
struct nanobind::detail::type_caster<plait::python::PerAxis<T>>
    : plait::python::LengthChecked<make_caster<T>, plait::python::kMaxAxisItems, 2> {
  using Value = plait::python::PerAxis<T>;
  template <class>
  using Cast = Value;
  explicit operator Value() { return {this->operator T&()}; }
};
