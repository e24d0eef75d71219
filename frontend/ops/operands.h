// Brings the operands of an elementwise op to one dtype, shape and device. It allocates only nodes.
#pragma once

#include <initializer_list>
#include <optional>

#include <plait/tensor.h>

#include "frontend/errors.h"

namespace plait::detail {

// Nothing, if they do not broadcast. A named extent is never taken to be 1.
std::optional<Shape> broadcast(const Call& call, const Shape& a, const Shape& b);
bool broadcasts_to(const Call& call, const Shape& shape, const Shape& target);
// The end of a message that says why not: "the last axes are 4 and 3".
std::string describe_mismatch(const Call& call, const Shape& a, const Shape& b);

struct Common {
  DType dtype = boolean;
  Device device;
  Shape shape;
  // The operands' dtype, if it is a half type and a number among them is outside its normal range. The op is
  // then applied in f32, which `dtype` is, and its result is rounded to this.
  std::optional<DType> half;
  // Whether a number that is too large for f32 may become an infinity, as it may where it is only chosen.
  bool allows_infinity = false;

  DType promoted() const { return half.value_or(dtype); }
};
// A condition takes part in the shape and the device, but not in the dtype.
Common unify(const Call& call, std::initializer_list<const Operand*> operands,
             const Tensor* condition = nullptr);

// x itself, if it has the dtype. An f32 that it makes of integers is of the default float.
Tensor cast(const Call& call, const Tensor& x, DType dtype);
// For an operand that meets a tensor of the dtype: one of the default float is computed again if that is f64.
// It throws if the recipe for that was dropped. An f64 that meets f32 is rounded as a plain number is, so a
// recipe has its doubles.
Tensor promoted(const Call& call, const Tensor& x, DType dtype);
// For a dtype that the user named. Such an operand's f32 elements are widened if they have no recipe.
Tensor cast_as_asked(const Call& call, const Tensor& x, DType dtype);
// Throws if the value is f64, and would be rounded for a target that has the default float.
void check_assignment(const Call& call, const Tensor& target, DType value);

// The float result of an op on operands of the common dtype, in the dtype that they promote to.
inline Tensor narrowed(const Call& call, Tensor result, const Common& common) {
  if (common.half) return cast(call, result, *common.half);
  return result;
}

// An operand that is no tensor, at every position of the shape. Throws if it does not fit.
// In f32 it is of the default float, so that it leaves that question to the other operands.
Tensor filled_with(const Call& call, const Operand& number, DType dtype, const Shape& shape, Device device,
                   bool allows_infinity = false);

// An operand as a tensor of the common dtype. One that is so already is referred to, at no cost.
class Converted {
 public:
  Converted(const Call& call, const Operand& operand, const Common& common);

  const Tensor* get() const { return made_ ? &*made_ : given_; }

 private:
  const Tensor* given_;
  std::optional<Tensor> made_;
};

}  // namespace plait::detail
