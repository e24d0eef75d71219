// The parameter types of ops. Each is made by an implicit conversion, which notes the caller's line.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include <plait/dtype.h>
#include <plait/error.h>
#include <plait/shape.h>

namespace plait::detail {
struct IndexAccess;
}  // namespace plait::detail

#pragma GCC visibility push(default)
namespace plait {

class Tensor;

// A tensor, which it refers to as a string_view does to its string.
class Arg {
 public:
  Arg(const Tensor& tensor, Caller caller = Caller::current()) : tensor_(&tensor), caller_(caller) {}

  const Tensor& tensor() const { return *tensor_; }
  Caller caller() const { return caller_; }

 private:
  const Tensor* tensor_;
  Caller caller_;
};

inline constexpr std::nullopt_t none = std::nullopt;

// Python's start:stop:step. Slice() is the whole axis, and Slice(none, none, -1) is all of it backwards.
struct Slice {
  explicit Slice(std::optional<Extent> first = none, std::optional<Extent> end = none, int64_t stride = 1)
      : start(first), stop(end), step(stride) {}

  std::optional<Extent> start;
  std::optional<Extent> stop;
  int64_t step;
};

// Inserts an axis of extent 1.
struct NewAxis {};
inline constexpr NewAxis newaxis;

// Stands for all the axes that the other indices leave.
struct Ellipsis {};
inline constexpr Ellipsis ellipsis;

// One entry between a tensor's brackets. An integer drops its axis, and counts from the end if negative.
class Index {
 public:
  template <std::integral T>
  Index(T position, Caller caller = Caller::current()) : Index(Extent(position), caller) {}
  Index(bool, Caller = Caller::current()) = delete;
  Index(Extent position, Caller caller = Caller::current()) : entry_(position), caller_(caller) {}
  Index(Slice slice, Caller caller = Caller::current()) : entry_(slice), caller_(caller) {}
  Index(NewAxis axis, Caller caller = Caller::current()) : entry_(axis), caller_(caller) {}
  Index(Ellipsis rest, Caller caller = Caller::current()) : entry_(rest), caller_(caller) {}
  // Integer positions or a boolean mask, by NumPy's rules. It keeps the tensor.
  Index(const Tensor& tensor, Caller caller = Caller::current());

 private:
  friend struct detail::IndexAccess;

  std::variant<Extent, Slice, NewAxis, Ellipsis, std::shared_ptr<const Tensor>> entry_;
  Caller caller_;
};

}  // namespace plait
#pragma GCC visibility pop
