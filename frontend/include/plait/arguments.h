// The parameter types of ops. Each is made by an implicit conversion, which notes the caller's line.
// An Arg or an Operand refers to its tensor, as a string_view does to its string: pass them, never keep them.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <variant>

#include <plait/dtype.h>
#include <plait/error.h>
#include <plait/shape.h>

namespace plait::detail {
struct IndexAccess;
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

class Tensor;

// A tensor.
class Arg {
 public:
  Arg(const Tensor& tensor, Caller caller = Caller::current()) : tensor_(&tensor), caller_(caller) {}

  const Tensor& tensor() const { return *tensor_; }
  Caller caller() const { return caller_; }

 private:
  const Tensor* tensor_;
  Caller caller_;
};

// A tensor, a plain number or an extent.
class Operand {
 public:
  Operand(const Tensor& tensor, Caller caller = Caller::current()) : tensor_(&tensor), caller_(caller) {}
  template <Number T>
  Operand(T number, Caller caller = Caller::current()) : caller_(caller) {
    if constexpr (std::is_same_v<T, float>) {
      bits_ = detail::widened_bits(number);
      dtype_ = f64;
    } else if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<uint64_t>(static_cast<double>(number));
      dtype_ = f64;
    } else {
      bits_ = static_cast<uint64_t>(+number);
      dtype_ = std::is_same_v<T, bool> ? boolean : std::is_signed_v<T> ? i64 : u64;
    }
  }
  Operand(Extent extent, Caller caller = Caller::current())
      : caller_(caller),
        bits_(std::bit_cast<uint64_t>(extent)),
        dtype_(i64),
        is_named_(!extent.is_number()) {}
  // Not defaulted, so that an argument is built where it is read. A trivial one is built and then copied by
  // wider loads, which stall the processor for a fifth of the time that recording takes.
  Operand(const Operand& other)
      : tensor_(other.tensor_),
        caller_(other.caller_),
        bits_(other.bits_),
        dtype_(other.dtype_),
        is_named_(other.is_named_) {}
  Operand& operator=(const Operand&) = default;

  // Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Caller caller() const { return caller_; }

 private:
  friend struct detail::OperandAccess;

  const Tensor* tensor_ = nullptr;
  Caller caller_;
  uint64_t bits_ = 0;
  DType dtype_ = boolean;
  bool is_named_ = false;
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
