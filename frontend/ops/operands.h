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

  DType promoted() const { return half.value_or(dtype); }
};
// A condition takes part in the shape and the device, but not in the dtype.
Common unify(const Call& call, std::initializer_list<const Operand*> operands,
             const Tensor* condition = nullptr);

// x itself, if it has the dtype.
Tensor cast(const Call& call, const Tensor& x, DType dtype);

// The float result of an op on operands of the common dtype, in the dtype that they promote to.
inline Tensor narrowed(const Call& call, Tensor result, const Common& common) {
  if (common.half) return cast(call, result, *common.half);
  return result;
}

// An operand that is no tensor, at every position of the shape. Throws if it is an integer that does not fit.
Tensor filled_with(const Call& call, const Operand& number, DType dtype, const Shape& shape, Device device);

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
