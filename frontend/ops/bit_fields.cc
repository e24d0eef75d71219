#include "frontend/ops/bit_fields.h"

namespace plait::detail {

Term reshaped(const Term& x, const Shape& shape) {
  x.call().check_shape(shape, x.dtype());
  return {x.call(), record_reshape(x.tensor(), shape, x.call().caller)};
}

Term bit_fields(const Term& bytes, int bits, int axis) {
  const int fields = 8 / bits;
  ExtentList extents = extents_of(bytes.shape());
  extents.insert(extents.begin() + axis, 1);
  ExtentList along_axis(extents.size() - axis, 1);
  along_axis.front() = fields;
  const Term counts = Term::iota(bytes.call(), fields, bytes.tensor().device()).cast(u8) * bits;
  return low_bits_of(
      reshaped(bytes, Shape(extents)).apply(ir::Op::shift_right, reshaped(counts, Shape(along_axis))), bits);
}

}  // namespace plait::detail
