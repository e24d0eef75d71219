// Checks of a user's arguments, and the errors that they throw: "model.cc:41: add: what is wrong".
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>
#include <absl/strings/str_cat.h>
#include <plait/tensor.h>

#include "frontend/extents.h"
#include "ir/algebra/variable_set.h"
#include "ir/dtype.h"

namespace plait::ir {
struct SourceLine;
}  // namespace plait::ir

namespace plait::detail {

inline constexpr int kMaxRank = 32;

constexpr ir::DType to_ir(DType dtype) { return static_cast<ir::DType>(dtype); }
constexpr DType from_ir(ir::DType dtype) { return static_cast<DType>(dtype); }
static_assert(to_ir(boolean) == ir::DType::boolean && to_ir(f8e5m2) == ir::DType::f8e5m2);

std::string describe(DType dtype);                       // f32
std::string describe(std::span<const int64_t> extents);  // [2, 3]
std::string describe(const Shape& shape);                // [rows, 3]
std::string describe(const Tensor& x);                   // f32[2, 3]
std::string describe(Device device);                     // cpu, cuda:0
std::string describe(Caller place);                      // model.cc:41

ir::SourceLine source_line(Caller place);

// One call of a public op. A Caller with no line, as Caller() is, stays out of messages.
struct Call {
  std::string_view op;
  Caller caller;

  // The parts are anything that absl::StrCat takes.
  template <class E, class... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) const {
    throw E(message(absl::StrCat(parts...)));
  }
  std::string message(std::string_view problem) const;

  const Tensor& defined(const Tensor& x) const {
    if (!x.defined()) [[unlikely]]
      fail<Error>("the tensor holds nothing: it was never assigned, or was moved from");
    return x;
  }

  // The same, for an op that takes no complex numbers.
  const Tensor& real(const Tensor& x) const {
    if (ir::is_complex(to_ir(defined(x).dtype()))) [[unlikely]]
      refuse_complex(describe(x));
    return x;
  }
  [[noreturn]] void refuse_complex(const std::string& what) const;

  // The same, for a tensor whose elements are wanted.
  const Tensor& readable(const Tensor& x) const;

  // Throws unless the extent is at least 0. If that depends on a name, each call of the function checks it.
  template <class E, class Complaint>
  void require(Extent nonnegative, Complaint complaint) const {
    if (nonnegative.is_number() && nonnegative.value() >= 0) [[likely]]
      return;
    if (!defer(nonnegative, complaint)) fail<E>(complaint());
  }
  template <class E, class Complaint>
  void require_equal(Extent a, Extent b, Complaint complaint) const {
    require<E>(a - b, complaint);
    require<E>(b - a, complaint);
  }
  // Whether they are the same, or may_agree and are now required to.
  bool agree(Extent a, Extent b) const {
    return same(a, b) || (!are_numbers(a, b) && agree_when_called(a, b));
  }

  // Throws unless the device is available.
  void check_device(Device device) const;
  void check_same_device(const Tensor& a, const Tensor& b) const;

  // The number of elements. Throws on an invalid dtype, a negative extent, a rank above kMaxRank, or a size
  // in bytes past 63 bits. Extents of 0 are left out of that size, so that strides fit as well.
  Extent check_shape(const Shape& shape, DType dtype) const;
  void check_dtype(DType dtype) const;

  // An axis of x, counted from the front. `added` is the number of axes that the op inserts.
  int axis(const Tensor& x, int64_t axis, int added = 0) const;
  // Throws if an axis comes twice.
  ir::VariableSet axes(const Tensor& x, const Axes& axes) const;

  // Arithmetic on extents, which throws on overflow.
  Extent add(Extent a, Extent b) const;
  Extent multiply(Extent a, Extent b) const;

 private:
  // Returns false if it can never hold.
  bool defer(Extent nonnegative, absl::FunctionRef<std::string()> complaint) const;
  bool agree_when_called(Extent a, Extent b) const;
  void check_tracing(Extent named) const;
};

}  // namespace plait::detail
