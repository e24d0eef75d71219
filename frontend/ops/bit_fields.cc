#include "frontend/ops/bit_fields.h"

namespace plait::detail {

Term bit_fields(const Term& words, int bits, int axis) {
  const int fields = ir::bit_size(to_ir(words.dtype())) / bits;
  ExtentList extents = extents_of(words.shape());
  extents.insert(extents.begin() + axis, 1);
  ExtentList along_axis(extents.size() - axis, 1);
  along_axis.front() = fields;
  const Term counts = Term::iota(words.call(), fields, words.tensor().device()).cast(words.dtype()) * bits;
  return low_bits_of(
      words.reshape(Shape(extents)).apply(ir::Op::shift_right, counts.reshape(Shape(along_axis))), bits);
}

}  // namespace plait::detail
