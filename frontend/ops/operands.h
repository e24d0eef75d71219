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
};
// A condition takes part in the shape and the device, but not in the dtype.
Common unify(const Call& call, std::initializer_list<const Operand*> operands,
             const Tensor* condition = nullptr);

// x itself, if it has the dtype.
Tensor cast(const Call& call, const Tensor& x, DType dtype);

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
