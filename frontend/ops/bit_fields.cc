#include "frontend/ops/bit_fields.h"

namespace plait::detail {

Term bit_fields(const Term& bytes, int bits, int axis) {
  const int fields = 8 / bits;
  ExtentList extents = extents_of(bytes.shape());
  extents.insert(extents.begin() + axis, 1);
  ExtentList along_axis(extents.size() - axis, 1);
  along_axis.front() = fields;
  const Term counts = Term::iota(bytes.call(), fields, bytes.tensor().device()).cast(u8) * bits;
  return low_bits_of(
      bytes.reshape(Shape(extents)).apply(ir::Op::shift_right, counts.reshape(Shape(along_axis))), bits);
}

}  // namespace plait::detail
