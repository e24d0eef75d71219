// Brings the operands of an elementwise op to one dtype, shape and device. It allocates only nodes.
#pragma once

#include <initializer_list>
#include <optional>

#include <absl/container/inlined_vector.h>
#include <plait/tensor.h>

#include "frontend/errors.h"

namespace plait::detail {

// A shape under construction.
using ExtentList = absl::InlinedVector<int64_t, 8>;

// Nothing, if they do not broadcast.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);
// The end of a message that says why not: "the last axes are 4 and 3".
std::string describe_mismatch(const Shape& a, const Shape& b);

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
